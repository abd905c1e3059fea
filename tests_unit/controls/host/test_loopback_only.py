from fleetvet.testing import dead, declare, healthy, unknown, violated
from tests_unit.controls.plants import NO_SSH, listeners, on_host, table

test_controls = table(
    "loopback_only",
    healthy(
        "every spelling of loopback",
        listeners(
            ("127.0.0.1", 9100, ""),
            ("[::1]", 9100, ""),
            ("[::ffff:127.0.0.1]", 9100, ""),
            ("*", 9101, ""),
        ),
    ),
    NO_SSH,
    unknown("blocked", "nothing listens", listeners(), dead(9100)),
    unknown("not_observed", "another machine answers", listeners()),
    *(
        violated("exposed", f"also on {at}", listeners(("127.0.0.1", 9100, ""), (at, 9100, "")))
        for at in ("0.0.0.0", "*", "[::]", "192.0.2.1")
    ),
    healthy(
        "another unit at another address",
        listeners(("127.0.0.1", 9100, "s.service"), ("192.0.2.1", 9100, "x.service")),
    ),
    common=[on_host, declare("services", loopback_only=True)],
)
