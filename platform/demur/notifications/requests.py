from pydantic import ConfigDict, Field

from demur.specs.base import Name, RowId, Spec, Text


class DestinationSpec(Spec):
    model_config = ConfigDict(hide_input_in_errors=True, str_strip_whitespace=True)

    name: Name = Field(title="Name")
    """What the list and the audit log call it."""
    address: Text = Field(title="Address", max_length=4000, repr=False)
    """A mail or chat address that Apprise knows, or else the http(s) address of a webhook."""
    secret: Text | None = Field(default=None, title="Signing secret", max_length=200, repr=False)
    """For a webhook only: 24 to 64 random bytes in base64, which the receiver also has."""
    team_id: RowId | None = Field(default=None, title="Team")
    """The one team whose messages it gets. Without one, it gets every team's."""
