from fleetvet.testing import dead, declare, healthy, program, unknown, violated
from tests_unit.controls.plants import NO_SSH, in_container, listeners, on_host, table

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
    healthy(
        "a container that publishes nothing",
        in_container("s", sockets=[("10.0.0.2", 9100)]),
        says="own network",
    ),
    unknown(
        "not_observed",
        "a network that other machines may share",
        in_container("s", network_doubt="it is on a macvlan"),
        says="macvlan",
    ),
    healthy("published on loopback", in_container("s", published=[("127.0.0.1", 19100)]), says="127.0.0.1"),
    violated(
        "exposed",
        "published everywhere, by another number",
        in_container("s", published=[("0.0.0.0", 19100)]),
    ),
    healthy(
        "another container publishes its number",
        in_container("s"),
        program("b", published=[("0.0.0.0", 9100)]),
    ),
    common=[on_host, declare("services", loopback_only=True)],
)
