"""The bundled detector and its card."""
