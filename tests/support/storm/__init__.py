"""A storm: a proposal's mixed tree works on while seeded faults hit it, and then it is audited.

The seed fixes the faults, their order and the gaps between them. What each one interrupts is up to
the machine's scheduler, so a seed does not repeat a run exactly.
"""
