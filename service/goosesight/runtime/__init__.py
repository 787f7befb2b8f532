"""The frame loop and its threads: where clocks, sockets and devices meet the pure logic."""
