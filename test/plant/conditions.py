"""How well the camera and the PLC behave during a shift."""

from dataclasses import dataclass, replace


@dataclass(frozen=True)
class Conditions:
    """
    noise_mm, noise_deg: The camera is off by up to this much along, and about, each of its axes.
    lost, ghosts: Shares of the camera's frames.
    polled: The PLC is read at 10 Hz and stays in COMPLETE briefly. Otherwise it reports every change too.
    upsets: One of these happens in each cycle.
    mistakes: The program of the last cycle is wrong.
    """

    name: str
    cycles: int = 3
    noise_mm: float = 0.0
    noise_deg: float = 0.0
    latency_s: tuple[float, float] = (0.0, 0.0)
    lost: float = 0.0
    ghosts: float = 0.0
    occlusion: bool = False
    polled: bool = False
    upsets: tuple[str, ...] = ()
    mistakes: bool = False
    foreign_object: bool = False


FAULTLESS = Conditions("faultless")
ROUGH = Conditions(
    "rough",
    noise_mm=1.0,
    noise_deg=0.5,
    latency_s=(0.1, 0.3),
    lost=0.2,
    ghosts=0.01,
    occlusion=True,
    polled=True,
    upsets=("hold",),
)
HARSH = replace(
    ROUGH,
    name="harsh",
    cycles=2,
    foreign_object=True,
    upsets=("stop", "hold in a stroke", "stop in a stroke", "hung PLC", "dead camera", "no joint states"),
)
# A perfect camera gives the product the fewest other reasons to refuse, so mistakes are tried with both.
MISTAKEN = replace(FAULTLESS, name="mistaken", cycles=1, mistakes=True)
ROUGH_MISTAKEN = replace(ROUGH, name="rough-mistaken", cycles=1, mistakes=True)

CONDITIONS = {each.name: each for each in (FAULTLESS, ROUGH, HARSH, MISTAKEN, ROUGH_MISTAKEN)}
