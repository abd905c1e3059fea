"""Plants that the controls on units share."""


def no_unit(world):
    del world.host.units["a.service"]
