# The mutants that no control catches, and that change no verdict. They are model-labelled, by reading each one.
# Under each file, they are grouped by why they are harmless:
#   wording: it changes only a message, a hint, or the evidence that is shown.
#   tuning:  it moves a wait, a size or a count that is a matter of choice, by one.
#   any other heading says why the code does the same with it as without it.
{}
