"""Labelled pictures: COCO and YOLO folders, their split by scene, and pasting one into another."""
