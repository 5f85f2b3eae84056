"""Tests of nginx, whose source package has none. Each function is a test, and its name a label."""

import base64
import gzip
import os
import subprocess

from server import wait_for


def static_files(nginx):
    nginx.page("index.html", "0123456789")
    nginx.start()
    assert nginx.request("/") == (200, b"0123456789")
    assert nginx.request("/", Range="bytes=2-4") == (206, b"234")
    assert nginx.request("/missing")[0] == 404
    nginx.stop()


def listing(nginx):
    nginx.page("one.txt", "1")
    nginx.start("autoindex on;")
    assert b"one.txt" in nginx.request("/")[1]
    nginx.stop()


def compression(nginx):
    nginx.page("index.html", "text " * 1000)
    nginx.start("gzip on;")
    assert gzip.decompress(nginx.request("/", Accept_Encoding="gzip")[1]) == b"text " * 1000
    nginx.stop()


def rewriting(nginx):
    nginx.start(r"rewrite ^/old/(\d+)$ /new?id=$1 last; location /new { return 200 $name; }",
                http="map $arg_id $name { 7 seven; default other; }")
    assert [nginx.request(f"/old/{number}")[1] for number in (7, 8)] == [b"seven", b"other"]
    nginx.stop()


def includes(nginx):
    nginx.page("index.html", '<!--# include virtual="/part.html" --> world')
    nginx.page("part.html", "hello")
    nginx.start("ssi on; sub_filter world nginx;")
    assert nginx.request("/") == (200, b"hello nginx")
    nginx.stop()


def passwords(nginx):
    nginx.page("index.html", "secret")
    nginx.page("users", "ann:{PLAIN}word\n")
    nginx.start("auth_basic realm; auth_basic_user_file html/users;")
    assert nginx.request("/")[0] == 401
    assert nginx.request("/", Authorization=b"Basic " + base64.b64encode(b"ann:word"))[0] == 200
    nginx.stop()


def rate_limit(nginx):
    nginx.page("index.html", "once")
    nginx.start("limit_req zone=slow;", http="limit_req_zone $remote_addr zone=slow:1m rate=1r/m;")
    assert [nginx.request("/index.html")[0] for _ in range(2)] == [200, 503]
    nginx.stop()


def upload_as_nobody(nginx):
    nginx.start("dav_methods PUT;")
    assert nginx.request("/new.txt", "PUT", b"x" * 100_000)[0] == 201
    assert (nginx.directory / "html/new.txt").owner() == "nobody"
    nginx.stop()


def proxy(nginx):
    nginx.start("location / { proxy_pass http://pool; }",
                http=f"upstream pool {{ server 127.0.0.1:{nginx.backend}; }}")
    for number in range(100):
        assert nginx.request(f"/{number}") == (200, b"backend /%d" % number)
    nginx.stop()


def proxy_cache(nginx):
    """A cache adds a manager and a loader to the master's children."""
    nginx.start(f"location / {{ proxy_pass http://127.0.0.1:{nginx.backend}; proxy_cache pages; }}",
                http="proxy_cache_path cache keys_zone=pages:1m; proxy_cache_valid 1h;"
                     "proxy_cache_key $uri;")
    first = nginx.request("/page?first")
    wait_for(lambda: any((nginx.directory / "cache").iterdir()))
    assert nginx.request("/page?second") == first
    nginx.stop()


def stream(nginx):
    nginx.start(main=f"stream {{ server {{ listen 127.0.0.1:{nginx.spare};"
                     f"proxy_pass 127.0.0.1:{nginx.backend}; }} }}")
    assert nginx.request("/through", port=nginx.spare) == (200, b"backend /through")
    nginx.stop()


def tls(nginx):
    subprocess.run("openssl req -x509 -newkey ed25519 -nodes -subj /CN=localhost -keyout key.pem "
                   "-out cert.pem".split(), cwd=nginx.directory, check=True)
    nginx.start(f"listen 127.0.0.1:{nginx.spare} ssl; ssl_protocols TLSv1.3; return 200 $scheme;"
                "ssl_certificate cert.pem; ssl_certificate_key key.pem;")
    assert nginx.request("/", port=nginx.spare,
                         certificate=nginx.directory / "cert.pem") == (200, b"https")
    nginx.stop()


def configuration_test(nginx):
    nginx.configure("no_such_directive;")
    assert nginx.command("-t", check=False) == 1
    nginx.configure()
    assert nginx.command("-t", check=False) == 0


def reloads(nginx):
    nginx.start("return 200 0;")
    for generation in range(1, 6):
        nginx.reload(f"return 200 {generation};")
        assert nginx.request("/") == (200, b"%d" % generation)
    nginx.stop()


def log_rotation(nginx):
    log = nginx.directory / "logs/access.log"
    nginx.start("return 204;")
    log.rename(log.with_suffix(".old"))
    nginx.command("-s", "reopen")
    wait_for(lambda: not nginx.workers_hold(log.with_suffix(".old")))
    nginx.request("/rotated")
    nginx.stop()
    assert "/rotated" in log.read_text()


def fast_shutdown(nginx):
    nginx.start("stub_status;")
    assert b"Active connections" in nginx.request("/")[1]
    nginx.stop("stop")


def binary_upgrade(nginx):
    """The master executes its successor with a cleared environment."""
    kept = f"env WITNESS_LABEL={nginx.label};"
    if "GCOV_PREFIX" in os.environ:
        # A mount has no part in an exec, so only `run` can put the label back.
        kept += "env GCDAFS_LABEL;"
    nginx.start("return 200 $pid;", main=kept)
    before = nginx.request("/")
    nginx.upgrade()
    assert nginx.request("/") != before
    nginx.stop()
