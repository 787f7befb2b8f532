import logging

from goosesight.runtime import log_limit


def test_an_error_on_every_frame_for_a_minute_makes_a_few_lines_with_a_count(caplog, monkeypatch):
    caplog.handler.addFilter(limit := log_limit.LogLimit())
    for frame in range(1800):
        monkeypatch.setattr(log_limit.time, "monotonic", lambda frame=frame: frame / 30)
        logging.getLogger("goosesight").warning("frame %d is bad", frame)
    logging.getLogger("goosesight").warning("something else")
    caplog.handler.removeFilter(limit)
    assert len(caplog.messages) == 7
    assert caplog.messages[1] == "frame 300 is bad (and 299 times before that)"
