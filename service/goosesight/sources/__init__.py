"""Where frames come from: a live RealSense, its recordings, folders, videos and pictures."""
