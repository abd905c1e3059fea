"""Whether a turn left the declared effect: a line in a log, a greater number or a new row."""

LAG = 2.0  # seconds that an effect may take to show after the turn
QUIET = 0.5  # seconds in which a line that must not appear would have reached the journal
