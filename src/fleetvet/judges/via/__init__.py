"""Whether a question was handed over to a target of `via`.

There are three witnesses: a fact that only the callee knows (`fact`), the callee's task list (`tasks`), and the turn's
trace (`trace`). `handover` weighs what they saw.
"""
