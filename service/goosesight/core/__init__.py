"""Types and mathematics. Nothing here touches a clock, a thread, a file or a device."""
