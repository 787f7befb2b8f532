"""The reference consumer: finds flocks among the targets, and steers an ArduCopter to move them on."""
