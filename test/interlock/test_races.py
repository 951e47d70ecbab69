"""Messages are late, lost and out of order, and each party dies: two motions that could meet still never both run."""

import pytest
from support.plc_program import PlcProgram
from support.races import Races


@pytest.mark.slow
@pytest.mark.parametrize("fault_rate", [0.0, 0.002, 0.02])
@pytest.mark.parametrize("seed", range(3))
def test_nothing_crashes_and_everybody_gets_a_turn_once_the_faults_end(seed, fault_rate):
    races = Races(seed, fault_rate).run(400)
    assert races.tally["goals run"] > 40
    calm_from_s = races.now_s
    races.fault_rate = 0.0
    while races.now_s < calm_from_s + 40:
        races.tick()
    assert races.crashes == []
    assert min(races.done_s.values()) > calm_from_s


class Forgetful(PlcProgram):
    def use(self, bit):
        pass


class Deaf(PlcProgram):
    def allows(self, bit):
        return True


@pytest.mark.slow
@pytest.mark.parametrize("program", [Forgetful, Deaf])
def test_the_model_finds_the_crashes_of_a_plc_that_leaves_out_its_part(program):
    assert Races(0, 0.002, program).run(400).crashes
