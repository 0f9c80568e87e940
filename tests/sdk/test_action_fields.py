import pytest
from pydantic import BaseModel

from talkbridge import Action

pytestmark = pytest.mark.parametrize("name", ["verify", "check", "run"])


def define(class_name, bases, field=None, **defaults):
    annotations = {field: bool} if field else {}
    return type(class_name, bases, {"__module__": __name__, "__annotations__": annotations, **defaults})


@pytest.mark.parametrize("has_default", [False, True])
def test_a_field_named_like_a_method_is_refused_when_the_class_is_defined(name, has_default):
    with pytest.raises(TypeError, match=f"Fetch.{name} is the name of a method"):
        define("Fetch", (Action,), name, **({name: True} if has_default else {}))


@pytest.mark.parametrize("base", [object, BaseModel])
def test_so_is_one_that_a_mixin_brings(name, base):
    mixin = define("Options", (base,), name, **{name: True})
    with pytest.raises(TypeError, match=f"Fetch.{name} is the name of a method"):
        define("Fetch", (mixin, Action))
