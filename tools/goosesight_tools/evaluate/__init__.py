"""`goosesight model eval`: how well any model does, through the code that flies."""
