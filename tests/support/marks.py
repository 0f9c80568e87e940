import pytest

from talkbridge.processes.confinement import support

needs_confinement = pytest.mark.skipif(
    bool(support().verdict), reason=f"here an agent is {support().verdict}"
)
