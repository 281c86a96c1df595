import pytest

from caretune.tuning.cluster.private_api import check_private_names, private_ray
from caretune.tuning.errors import RunError


def test_the_pinned_ray_has_every_private_name_and_another_is_refused_before_it_starts(monkeypatch, tmp_path):
    check_private_names()
    monkeypatch.delattr("ray._private.node.Node.start_api_server")
    monkeypatch.setattr("ray.init", lambda *args, **options: pytest.fail("Ray was started"))
    with pytest.raises(RunError, match="cannot keep Ray .* private.*Node.start_api_server"), private_ray(tmp_path, 1):
        pass
