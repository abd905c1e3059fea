"""The MUSTs of A2A 1.0 that can be tried on one interface without a turn. Each gives one finding."""
