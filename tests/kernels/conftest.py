import pytest

from salfast.kernels import runtime


@pytest.fixture(params=runtime.available_isas())
def isa(request):
    """Runs a test once at each instruction set that the machine has."""
    with runtime.using_isa(request.param):
        yield request.param
