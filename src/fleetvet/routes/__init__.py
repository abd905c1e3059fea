"""How a target is reached: directly, over ssh or through a forward. The wire and the hosts meet here."""
