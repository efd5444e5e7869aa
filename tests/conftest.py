import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.fixture
def db(tmp_path):
    """An empty embedded database."""
    import palettedb

    with palettedb.open(tmp_path / "db") as database:
        yield database
