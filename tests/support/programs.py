"""Running the cases of the C test programs."""

import re

import pytest

from support import BUILD, built_with_cuda, run, standin_env

ON_CUDA = {"CUDAMOTION_TEST_BACKEND": "cuda"}
ELEMENTS = BUILD / "tests/check-elements"


def cases(program, env=None):
    lines = run(BUILD / "tests" / program, "-l", env=env).stdout.splitlines()
    return [line.removeprefix("# ") for line in lines if line.removeprefix("# ").startswith("/")]


def cuda_cases(program, standin=False):
    if not built_with_cuda():
        return [pytest.param(None, marks=pytest.mark.skip("built without CUDA"))]
    return cases(program, {**ON_CUDA, **(standin_env() if standin else {})})


def assert_passed(case, output):
    verdict = re.search(rf"^ok \d+ {re.escape(case)}(?: # SKIP (.*))?$", output, re.MULTILINE)
    assert verdict, output[-4000:]
    if verdict[1]:
        pytest.skip(verdict[1])


def check(program, case, env=None, wrapper=()):
    assert_passed(case, run(*wrapper, BUILD / "tests" / program, "-p", case, env=env).stdout)


def selected_cases(request):
    """The cases of the tests in this run that use the fixture which asks."""
    return [
        item.callspec.params["case"]
        for item in request.session.items
        if request.fixturename in item.fixturenames
    ]


def run_together(wanted, env, program=ELEMENTS):
    """Each case's output. One process runs all; after a failure another takes the rest."""
    outputs = {}
    while left := [case for case in wanted if case not in outputs]:
        result = run(program, *(f"-p={case}" for case in left), env=env, check=False)
        passed = re.findall(r"^ok \d+ (\S+)", result.stdout, re.MULTILINE)
        outputs.update(dict.fromkeys(passed, result.stdout))
        if result.returncode != 0 or not passed:
            blamed = next((case for case in left if case not in passed), left[-1])
            details = re.split(r"(?m)^ok .*\n", result.stdout)[-1] + result.stderr
            outputs[blamed] = f"exit status {result.returncode}\n{details}"
    return outputs
