"""Code that runs on the fleet's host, where it arrives on standard input and is never installed.

It uses the standard library of Python 3.9 and relative imports only. Apart from `disturb`, which is sent
only for a drill, it changes nothing. It never imports or runs the fleet's code.

Any of its functions can be called from fleetvet, with `Remote.ask`. It takes plain data, and its return annotation
says how the answer is decoded. What it cannot see, it raises as `CannotRead`.
"""
