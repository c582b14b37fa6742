"""The forms of a page, filled in and sent as a browser without scripts would."""

from bs4 import BeautifulSoup
from werkzeug.datastructures import MultiDict


class Form:
    def __init__(self, client, address, element):
        self.client, self.element = client, element
        self.action = element.get("action", address)
        self.fields = MultiDict(_values(element))

    def send(self, client=None, **typed):
        """Send it with these fields changed. A list stands for several ticks."""
        fields = self.fields.to_dict(flat=False) | typed
        return (client or self.client).post(self.action, data=fields)

    def button(self, label):
        return next((b for b in self.element.select("button") if b.text.strip() == label), None)


def forms_in(client, response):
    """The forms that post."""
    address = response.request.full_path.removesuffix("?")
    found = BeautifulSoup(response.text, "html.parser").select("form[method=post]")
    return [Form(client, address, element) for element in found]


def form_with(client, page, button):
    """The form with this button, on a page that is given as a response or by its address."""
    response = client.get(page) if isinstance(page, str) else page
    form = next(form for form in forms_in(client, response) if form.button(button))
    form.action = form.button(button).get("formaction", form.action)
    return form


def link_to(response, label):
    """The address of the page's link with this text."""
    links = BeautifulSoup(response.text, "html.parser").select("a")
    return next(link["href"] for link in links if link.text.strip() == label)


def _values(form):
    for control in form.select("input[name], textarea[name], select[name]"):
        name, kind = control["name"], control.get("type")
        if control.name == "textarea":
            yield name, control.get_text().removeprefix("\n")
        elif control.name == "select":
            yield name, (control.select_one("[selected]") or control.option)["value"]
        elif kind != "file" and (kind not in ("checkbox", "radio") or control.has_attr("checked")):
            yield name, control.get("value", "")
