"""The Jinja environment. It escapes everything, and no template marks anything as safe."""

from jinja2 import Environment, PackageLoader, StrictUndefined

from fairlane.codec.secrets import without_passwords
from fairlane.web import wording

TEMPLATES = Environment(
    loader=PackageLoader("fairlane.web"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
TEMPLATES.filters.update(
    duration=wording.duration,
    number=wording.number,
    percent=wording.percent,
    plural=wording.plural,
    pretty=wording.pretty,
    relative=wording.relative,
    without_passwords=without_passwords,
)
