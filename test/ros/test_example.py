"""What a newcomer runs first."""

import signal

from support.live import cell_scene, ros_args


def test_the_example_runs_live_in_one_command(rig):
    run = rig.launch("run", ["cell-scene", "run", "--example", "--namespace", rig.namespace, *ros_args(rig.namespace)])
    rig.plant.silent = {"plc", "camera", "driver"}
    closed = " trusted, left jaw at 6 mm: the way into the nest is blocked"
    rig.until(
        lambda: " trusted, left jaw at 0 mm: the way into the nest is clear" in run.output.replace("not trusted", "")
    )
    rig.until(
        lambda: (
            closed in run.output
            or " trusted, left jaw anywhere from 0 to 6 mm: the way into the nest is blocked" in run.output
        )
    )

    status = cell_scene("status", "--namespace", rig.namespace, "--timeout", 60).stdout
    for expected in ("scene_provider", "tesseract, revision", "/tf", "pallet"):
        assert expected in status
    assert run.stop(signal.SIGINT) == 0
    assert "Traceback" not in run.output
