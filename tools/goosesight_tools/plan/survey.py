"""From a config and a model to the numbers that a ground station's survey tool asks for."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from goosesight.config import Config
from goosesight.core.errors import ConfigError, GoosesightError
from goosesight.core.lens import Lens
from goosesight.core.pose import Mount
from goosesight.detection.card import Card, find_card, network_zoom
from goosesight.detection.model import Model, read_model
from goosesight.detection.roles import assign_roles
from goosesight.detection.settings import DetectorSettings
from goosesight.mission.conditions import FASTEST_SURVEY_M_S
from goosesight.pipeline.schedule import MOSAICS, USUAL_MOSAIC, Schedule
from goosesight_tools.plan.acuity import Acuity
from goosesight_tools.plan.confirmation import Watch
from goosesight_tools.plan.patch import Patch, dip_rad
from goosesight_tools.plan.traffic import Traffic
from goosesight_tools.sim.sensor import d455_lens

RANGES_M = (2, 5, 10, 15, 20, 30, 50)
USUAL_MOUNT = Mount((0.0, -45.0, 0.0))
DAYLIGHT_SHUTTER_MS = 4.0
BLUR_SHARE = 0.1  # of the animal, that it may be smeared by: the ladder's photos are sharp
LEAST_DIP_DEG, OVERHEAD_DIP_DEG = 10, 60
LOW_HEIGHT_M, LOW_RATE_HZ = 4.0, 5.0


@dataclass(frozen=True)
class Wishes:
    """What the config does not say."""

    animal_m: float = 0.35  # a goose's body
    mrad_per_px: float | None = None  # None is a D455's
    # Well above 0.28, at which a track loses as much evidence by its misses as it gains by its hits.
    recall: float = 0.4
    min_px: float | None = None  # in place of the size at which the ladder reaches `recall`
    height_m: float | None = None  # None is the highest that is useful
    overlap: float = 0.3
    max_speed_m_s: float = 10.0
    animals: int = 10  # in view at once


@dataclass(frozen=True)
class Size:
    range_m: float
    camera_px: float
    network_px: float


@dataclass(frozen=True)
class Sight:
    """How far the camera and the model see the animal."""

    mode: tuple[int, int]
    mrad_per_px: float
    animal_m: float
    pixels_on_target: list[Size]
    min_px: float
    recall: float
    reach_m: float

    @classmethod
    def of(cls, lens: Lens, zoom: float, acuity: Acuity, animal_m: float) -> "Sight":
        px_at_1_m = animal_m * lens.fx
        return cls(
            mode=(lens.width, lens.height),
            mrad_per_px=1000 / lens.fx,
            animal_m=animal_m,
            pixels_on_target=[Size(m, px_at_1_m / m, px_at_1_m / m * zoom) for m in RANGES_M],
            min_px=acuity.min_px,
            recall=acuity.recall,
            reach_m=px_at_1_m * zoom / acuity.min_px,
        )


@dataclass(frozen=True)
class Lines:
    """Where to fly."""

    dip_deg: float
    highest_m: float
    height_m: float
    patch_m: list[list[float]]  # corners, ahead of the camera and to its right
    swath_m: float
    overlap: float
    spacing_m: float
    run_in_m: float  # each line must reach this far beyond the field
    in_view_m: float  # flown with an animal in the patch, midway between two lines

    @classmethod
    def of(cls, lens: Lens, mount: Mount, reach_m: float, wishes: Wishes) -> "Lines":
        highest_m = _highest_m(mount, reach_m)
        patch = _patch(lens, mount, height_m := wishes.height_m or highest_m, reach_m)
        return cls(
            dip_deg=round(math.degrees(dip_rad(mount)), 6),
            highest_m=highest_m,
            height_m=height_m,
            patch_m=patch.corners_m.tolist(),
            swath_m=patch.swath_m,
            overlap=wishes.overlap,
            spacing_m=(spacing_m := patch.swath_m * (1 - wishes.overlap)),
            run_in_m=float(abs(patch.corners_m[:, 0]).max()),
            in_view_m=patch.length_m(spacing_m / 2),
        )


@dataclass(frozen=True)
class Pace:
    """How fast to fly."""

    looks_per_s: float
    looks_to_confirm: int
    shutter_ms: float
    limits_m_s: dict[str, float]
    speed_m_s: float
    hectares_per_min: float

    @classmethod
    def of(cls, watch: Watch, lines: Lines, shutter_ms: float, wishes: Wishes) -> "Pace":
        limits_m_s = {
            "confirmation": lines.in_view_m * watch.rate_hz / (looks := _looks(watch)),
            "blur": BLUR_SHARE * wishes.animal_m * 1000 / shutter_ms,
            "aircraft": wishes.max_speed_m_s,
        }
        speed_m_s = min(limits_m_s.values())
        return cls(
            watch.rate_hz, looks, shutter_ms, limits_m_s, speed_m_s, lines.spacing_m * speed_m_s * 60 / 1e4
        )


@dataclass(frozen=True)
class Plan:
    model: str
    sight: Sight
    lines: Lines
    pace: Pace
    links: list[Traffic]
    notes: list[str]


def plan_survey(config: Config, wishes: Wishes) -> Plan:
    camera, (settings, model) = config.camera, _seeker(config)
    card, lens = find_card(model), _lens(config, wishes)
    acuity = Acuity.of(model, card, wishes.recall, wishes.min_px)
    sight = Sight.of(
        lens, 1.0 if settings.tiles else network_zoom(model, lens.width, lens.height), acuity, wishes.animal_m
    )
    lines = Lines.of(lens, camera.mount or USUAL_MOUNT, sight.reach_m, wishes)
    rate_hz = min(camera.fps, settings.rate_hz or camera.fps)
    # With a budget, the mosaic depends on the computer: the smallest is assumed.
    mosaic = (
        MOSAICS[-1]
        if settings.budget_ms and not model.fixed_size
        else USUAL_MOSAIC
        if settings.tiles
        else None
    )
    revisit = len(Schedule((lens.width, lens.height), model.fixed_size or mosaic).tiles) if mosaic else 1
    watch = Watch(acuity.recall, model.min_score, rate_hz, revisit)
    pace = Pace.of(watch, lines, camera.max_shutter_ms or DAYLIGHT_SHUTTER_MS, wishes)
    links = [Traffic.of(link, camera.fps, wishes.animals) for link in config.mavlink.link]
    notes = [
        *acuity.notes,
        *_model_notes(model, card, sight, lines),
        *_flight_notes(config, lines, pace, links),
    ]
    return Plan(model.path.name, sight, lines, pace, links, notes)


def _seeker(config: Config) -> tuple[DetectorSettings, Model]:
    """The first detector with a target class: a guard may be listed before it."""
    for settings in config.detector:
        if assign_roles(model := read_model(settings.model, settings), settings).target:
            return settings, model
    raise ConfigError(f"{model.path}: has no target class; give --target one of {', '.join(model.names)}")


def _lens(config: Config, wishes: Wishes) -> Lens:
    lens = d455_lens(config.camera.width, config.camera.height)
    focal_px = 1000 / wishes.mrad_per_px if wishes.mrad_per_px else lens.fx
    return replace(lens, fx=focal_px, fy=focal_px)


def _highest_m(mount: Mount, reach_m: float) -> float:
    """With the middle of the picture at the reach: any higher, and most of it shows animals too small."""
    if round(math.degrees(dip_rad(mount)), 6) < LEAST_DIP_DEG:
        raise GoosesightError(
            f"the camera's pitch is {mount.rpy_deg[1]:g} degrees, and a survey needs it to look at least "
            f"{LEAST_DIP_DEG} below the horizon; down is negative, as in --pitch -45"
        )
    return reach_m * math.sin(dip_rad(mount))


def _patch(lens: Lens, mount: Mount, height_m: float, reach_m: float) -> Patch:
    patch = Patch.of(lens, mount, height_m, reach_m)
    if not len(patch.corners_m):
        raise GoosesightError(
            f"from {height_m:g} m all the ground in view is beyond the model's reach of {reach_m:.1f} m; "
            "lower --height or leave it out"
        )
    if not patch.swath_m:
        raise GoosesightError(
            "the camera searches only one side of the track; turn camera.mount_rpy_deg to look along it"
        )
    return patch


def _looks(watch: Watch) -> int:
    if (looks := watch.looks_needed()) is None:
        raise GoosesightError(
            f"at a recall of {watch.recall:.2f} and {watch.rate_hz:g} looks a second the tracker would "
            "hardly ever confirm an animal; raise --recall, --min-px or the rate"
        )
    return looks


def _model_notes(model: Model, card: Card | None, sight: Sight, lines: Lines) -> Iterator[str]:
    if card and card.ladder:
        yield "The ladder is of shrunk photos taken from the side. Check the height on your own birds."
        if card.sha256 != model.sha256:
            yield "The ladder is that of the model from which this one was quantized."
        if card.min_score != model.min_score:
            yield f"The ladder's recall is at a threshold of {card.min_score:g}, not {model.min_score:g}."
    overhead, steep = card.overhead_recall if card else None, lines.dip_deg >= OVERHEAD_DIP_DEG
    if overhead is not None and overhead < sight.recall:
        mend = "DO NOT RELY ON THIS PLAN; pitch the camera to -45" if steep else "keep the camera oblique"
        yield f"The model found {overhead:.0%} of real birds seen from straight above: {mend}."
    elif overhead is None and steep:
        yield "The model has not been measured on birds seen from straight above."


def _flight_notes(config: Config, lines: Lines, pace: Pace, links: list[Traffic]) -> Iterator[str]:
    if config.camera.mount is None:
        yield f"The mount is not set, so a pitch of {USUAL_MOUNT.rpy_deg[1]:g} degrees is assumed."
    if config.camera.max_shutter_ms is None:
        yield f"A shutter of {DAYLIGHT_SHUTTER_MS:g} ms is assumed; set camera.max_shutter_ms to be sure."
    if lines.height_m < LOW_HEIGHT_M:
        yield f"{lines.height_m:.1f} m is too low to be safe near people; a larger mode sees from higher."
    if pace.speed_m_s > FASTEST_SURVEY_M_S:
        yield f"`goosesight mission` stops a survey over {FASTEST_SURVEY_M_S:g} m/s; set --max-speed."
    floor_m, ceiling_m = config.mission.floor_m, config.mission.ceiling_m
    if not floor_m <= lines.height_m <= ceiling_m:
        yield f"The mission keeps between {floor_m:g} and {ceiling_m:g} m, and this survey does not."
    if pace.looks_per_s < LOW_RATE_HZ:
        yield f"At {pace.looks_per_s:g} looks a second the tracker mixes up neighbours, so fly slower still."
    for link in links:
        if not link.fits:
            yield f"{link.url} cannot carry every target of every frame, so targets will take turns."
