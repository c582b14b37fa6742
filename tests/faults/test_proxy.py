"""`demur serve` behind nginx, which ends TLS under a self-signed certificate."""

import re
import socket
import subprocess

import psutil
import pytest
from playwright.sync_api import expect

from demur.catalogue.requests import Listing
from demur.profiles.profiles import list_profiles
from tests.support.data import blobs
from tests.support.host import eventually
from tests.support.programs import program
from tests.support.site import follow_link, link_for, open_page

PASSWORD = "a long enough password"
CONFIGURATION = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate certificate.pem;
        ssl_certificate_key key.pem;
        client_max_body_size 0;
        location / {{
            proxy_pass {upstream};
            {headers}
        }}
    }}
}}
"""
HEADERS = "proxy_set_header X-Forwarded-Proto https; proxy_set_header Host $http_host;"
PROXIES = {
    "a public URL and no headers": ("", True),
    "headers and no public URL": (HEADERS, False),
}


@pytest.fixture(params=PROXIES)
def proxied(request, host, tmp_path):
    """The proxy's address."""
    nginx, (headers, has_public_url) = program("nginx"), PROXIES[request.param]
    certificate = "req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout key.pem"
    command = [program("openssl"), *certificate.split(), "-out", "certificate.pem"]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
        address = f"https://127.0.0.1:{port}"
        if has_public_url:
            host.env["DEMUR_PUBLIC_URL"] = address
        serve = host.spawn("serve", "--port", "0")
        upstream = re.search(r"http://[\d.:]+\d", serve.stdout.readline())[0]
    configuration = CONFIGURATION.format(port=port, upstream=upstream, headers=headers)
    (tmp_path / "nginx.conf").write_text(configuration)
    proxy = host.start([nginx, "-p", tmp_path, "-c", "nginx.conf", "-e", "stderr"], host.env)
    eventually(psutil.Process(proxy.pid).net_connections)
    return address


def press(page, button):
    page.get_by_role("button", name=button).first.click()


@pytest.mark.slow
def test_people_sign_in_and_send_forms_through_https(browser, proxied, admin, tmp_path):
    blobs().to_csv(tmp_path / "trees.csv", index=False)
    with open_page(browser, proxied, ignore_https_errors=True) as page:
        assert follow_link(page, link_for(admin)).status == 200
        page.goto("/people")
        page.get_by_label("Name", exact=True).fill("analyst")
        page.get_by_role("checkbox", name="Default").check()
        press(page, "Get an invitation link")
        link = page.locator("#secret").inner_text()
        assert link.startswith(f"{proxied}/sign-in/")
        page.reload()
        expect(page.locator("#secret")).to_have_text(link)

    with open_page(browser, proxied, ignore_https_errors=True) as page:
        follow_link(page, link)
        for label in ("New password", "The same again"):
            page.get_by_label(label).fill(PASSWORD)
        press(page, "Set password")
        page.locator("summary", has_text="analyst").click()
        press(page, "Sign out")

        page.goto("/datasets/new")
        page.get_by_label("Name").fill("analyst")
        page.get_by_label("Password").fill(PASSWORD)
        press(page, "Sign in")
        page.get_by_label("File").set_input_files(tmp_path / "trees.csv")
        press(page, "Upload and preview")
        press(page, "Store and continue")
        press(page, "Run the experiment")

        expect(page).to_have_url(f"{proxied}/runs/1")
        assert [profile.author for profile in list_profiles(admin, Listing()).items] == ["analyst"]
        assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
