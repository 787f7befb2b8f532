"""Frame, pose and detections in; ranged detections and targets out."""
