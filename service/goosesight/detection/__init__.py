"""From an image to boxes: model description, preprocess, back ends and decoders."""
