"""What people and programs read: the annotated picture and JSON lines."""
