"""What Ingot makes of a model, found without running the C compiler."""

import harness


def ir(model, *flags):
    return harness.ingot("compile", model, "--emit", "ir", *flags).stdout


def ports(model, *flags):
    """The lines of the IR that declare inputs, outputs and variables."""
    return ir(model, *flags).split("\n{")[0].splitlines()[1:]


def refusal(model, *flags, status=1):
    return harness.refusal("compile", model, "--emit", "ir", *flags, status=status)


def evaluate(model, inputs=None, *flags):
    """`harness.run` without the C compiler, for tests that are about reading alone."""
    return harness.run(model, inputs, "--reference", *flags)
