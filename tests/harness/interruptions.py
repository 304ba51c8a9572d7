"""Stopping a worker that runs in the test's own process, at an exact point."""


class PowerCut(BaseException):
    pass


def before(monkeypatch, owner, name, interruption):
    """Run `interruption` once, just before the first call of a function."""
    original = getattr(owner, name)

    def interrupted(*arguments, **options):
        monkeypatch.setattr(owner, name, original)
        interruption()
        return original(*arguments, **options)

    monkeypatch.setattr(owner, name, interrupted)


def raising(error):
    def interruption():
        raise error

    return interruption


def state_of(placement):
    placement.refresh_from_db()
    return placement.state
