import pytest
from support.slide import HOME, Slide


@pytest.fixture
def at_home(tmp_path):
    def build(**settings):
        slide = Slide(tmp_path, **settings)
        assert slide.run("home") == HOME
        return slide

    return build
