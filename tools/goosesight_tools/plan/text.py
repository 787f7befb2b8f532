"""A plan as the operator reads it."""

import textwrap

from goosesight_tools.plan.confirmation import WANTED_CHANCE
from goosesight_tools.plan.survey import Plan
from goosesight_tools.plan.traffic import Traffic

WIDTH = 110


def heading(plan: Plan) -> str:
    sight, lines = plan.sight, plan.lines
    return (
        f"{plan.model} at {sight.mode[0]}x{sight.mode[1]}, {sight.mrad_per_px:.2f} mrad a pixel, "
        f"{lines.dip_deg:.0f} degrees down, for an animal of {sight.animal_m:g} m"
    )


def as_text(plan: Plan) -> str:
    rows = [f"{name:24}{value:>12}   {why}".rstrip() for name, value, why in _rows(plan)]
    notes = [textwrap.fill(f"- {note}", WIDTH, subsequent_indent="  ") for note in plan.notes]
    parts = [heading(plan)], _sizes(plan), rows, notes
    return "\n\n".join("\n".join(part) for part in parts if part)


def _sizes(plan: Plan) -> list[str]:
    sizes = plan.sight.pixels_on_target
    lines = [
        f"{'Range, m':24}" + "".join(f"{size.range_m:7g}" for size in sizes),
        f"{'Pixels on target':24}" + "".join(f"{size.camera_px:7.1f}" for size in sizes),
    ]
    if sizes[0].network_px != sizes[0].camera_px:
        lines.append(f"{'  at the input':24}" + "".join(f"{size.network_px:7.1f}" for size in sizes))
    return lines


def _rows(plan: Plan) -> list[tuple[str, str, str]]:
    sight, lines, pace, limits = plan.sight, plan.lines, plan.pace, plan.pace.limits_m_s
    confirming = (
        f"{pace.looks_to_confirm} looks at {pace.looks_per_s:g} Hz in {lines.in_view_m:.1f} m "
        f"confirm {WANTED_CHANCE:.0%}"
    )
    return [
        ("Reach", f"{sight.reach_m:.1f} m", f"{sight.min_px:.1f} px, where recall is {sight.recall:.2f}"),
        (
            "Height",
            f"{lines.height_m:.1f} m",
            f"above the ground; the highest useful is {lines.highest_m:.1f} m",
        ),
        ("Swath", f"{lines.swath_m:.1f} m", ""),
        ("Line spacing", f"{lines.spacing_m:.1f} m", f"{lines.overlap:.0%} side overlap"),
        ("Run-in", f"{lines.run_in_m:.1f} m", "beyond the field, at each end of a line"),
        ("Speed", f"{pace.speed_m_s:.1f} m/s", f"limited by {min(limits, key=limits.__getitem__)}"),
        ("  for confirmation", f"{limits['confirmation']:.1f} m/s", confirming),
        ("  for blur", f"{limits['blur']:.1f} m/s", f"with a shutter of {pace.shutter_ms:g} ms"),
        ("Coverage", f"{pace.hectares_per_min:.2f} ha/min", "turns not counted"),
        *map(_link_row, plan.links),
    ]


def _link_row(link: Traffic) -> tuple[str, str, str]:
    budget = f"; its budget is {link.budget_bytes_per_s:,.0f}" if link.budget_bytes_per_s else ""
    load = f"{link.targets} targets at {link.rate_hz:g} Hz to {link.url}"
    return "Link", f"{link.bytes_per_s:,.0f} B/s", load + budget
