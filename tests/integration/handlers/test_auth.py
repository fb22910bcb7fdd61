import base64
import hmac
import json
from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

from tests.support.issuer import FakeIssuer, rsa_key
from twotier.errors import Forbidden, MalformedRequest, Misconfigured, Unauthenticated, Unavailable
from twotier.handlers.auth import signing_keys
from twotier.handlers.auth.authenticator import Authenticator
from twotier.models.basics import Caller, group_key, user_key
from twotier.settings import Settings

ADA = Caller(user_key("ada"), trusted=False)
KEYED = Authenticator(Settings(api_keys="new-key,old-key"))


@pytest.fixture
def issuer():
    with FakeIssuer() as issuer:
        yield issuer


@pytest.fixture
def check(issuer):
    return checker(issuer)


def checker(issuer, **others):
    settings = {"jwt_issuer": issuer.name, "jwt_audiences": issuer.audience} | others
    authenticator = Authenticator(Settings(**settings))
    return lambda token, headers={}: authenticator.authenticate(bearer(token) | headers)


def bearer(token):
    return {"authorization": f"Bearer {token}"}


def segment(value):
    raw = value if isinstance(value, bytes) else json.dumps(value).encode()
    return base64.urlsafe_b64encode(raw).rstrip(b"=").decode()


@pytest.mark.parametrize("key", ["new-key", "old-key"])
@pytest.mark.parametrize("user", ["auth0|x-1", "a@example.com", "*", "Ada L", "x" * 255])
def test_any_server_key_acts_for_the_user_that_it_names(key, user):
    caller = KEYED.authenticate(bearer(key) | {"x-user-id": user})
    assert caller == Caller(user_key(user), trusted=True)


@pytest.mark.parametrize("user", [None, "", " ", "x" * 256, "Zoë", "a\n", "a\0"])
def test_the_server_key_needs_a_valid_user_id(user):
    with pytest.raises(MalformedRequest, match="X-User-Id"):
        KEYED.authenticate(bearer("new-key") | ({} if user is None else {"x-user-id": user}))


@pytest.mark.parametrize(
    ("headers", "user", "group"),
    [
        ({"x-user-id-encoded": "Jos%C3%A9"}, "José", None),
        ({"x-user-id": "Jos%C3%A9"}, "Jos%C3%A9", None),
        ({"x-user-id-encoded": "a%2541+b", "x-user-id": "a%41+b"}, "a%41+b", None),
        ({"x-group-id": "ada"}, None, "ada"),
        ({"x-group-id-encoded": "t%3A1", "x-user-id-encoded": "%E6%9D%8E"}, "李", "t:1"),
    ],
)
def test_either_form_of_a_header_names_the_same_owner_and_author(headers, user, group):
    caller = KEYED.authenticate(bearer("new-key") | headers)
    expected = (group_key(group), user and user_key(user)) if group else (user_key(user), None)
    assert (caller.user, caller.author, caller.name) == (*expected, group)


@pytest.mark.parametrize("name", ["x-user-id", "x-group-id"])
def test_a_bad_id_never_passes_for_no_id(name):
    good = {"x-user-id": "ada", "x-group-id": "team"}
    other = {key: value for key, value in good.items() if key != name}
    encoded = ["", "%20", "%", "%zz", "%C3", "%00", "%ED%A0%80", "é", "a b", "x" * 256]
    bad = [{name: text} for text in ("", " ", "é")] + [{f"{name}-encoded": e} for e in encoded]
    for headers in [*bad, {name: "one", f"{name}-encoded": "two"}]:
        with pytest.raises(MalformedRequest, match=name.title()):
            KEYED.authenticate(bearer("new-key") | other | headers)


@pytest.mark.parametrize("claim", ["groups", "cognito:groups", "https://app.example/teams"])
def test_a_token_has_the_groups_of_the_named_claim_alone(issuer, check, claim):
    with_claim = checker(issuer, jwt_groups_claim=claim)
    values = [(["a", "b c", 7, True, {}], {"a", "b c", "7"}), ("a,b", {"a,b"}), ({"a": 1}, set())]
    for value, groups in [*values, (None, set())]:
        token = issuer.token("José", teams=["other"], **{claim: value})
        assert with_claim(token) == Caller(user_key("José"), False, groups=frozenset(groups))
        assert not check(token).groups
    for header in ("x-group-id", "x-group-id-encoded", "x-user-id-encoded"):
        with pytest.raises(Forbidden, match="server key only"):
            with_claim(issuer.token("ada", **{claim: ["a"]}), {header: "a"})


@pytest.mark.parametrize(
    "value",
    ["", "Bearer", "new-key", "Basic new-key", "Bearer new", "Bearer \ud83d", "Bearer a.b.c"],
)
def test_anything_else_is_unauthenticated(value):
    with pytest.raises(Unauthenticated):
        KEYED.authenticate({"authorization": value, "x-user-id": "ada"})


@pytest.mark.parametrize("headers", [{}, bearer(""), bearer("None")])
def test_with_nothing_configured_nobody_gets_in(headers):
    with pytest.raises(Unauthenticated):
        Authenticator(Settings()).authenticate(headers | {"x-user-id": "ada"})


@pytest.mark.parametrize(
    "settings",
    [
        {"jwt_issuer": "https://id.example"},
        {"jwt_audiences": "app"},
        {"jwks_url": "https://id.example/keys"},
        {"jwt_issuer": "id.example", "jwt_audiences": "app"},
        {"jwt_issuer": "http://id.example", "jwt_audiences": "app"},
        {"jwt_issuer": "http://127.0.0.1.id.example", "jwt_audiences": "app"},
        {"jwt_issuer": "https://id.example", "jwt_audiences": "a", "jwks_url": "http://id.example"},
    ],
)
def test_unsafe_issuer_settings_are_refused_at_the_start(settings):
    with pytest.raises(Misconfigured, match="TWOTIER_JW"):
        Authenticator(Settings(**settings))


SHAPES = {
    "Cognito access": ("/eu_Pool", "web", {"aud": None, "client_id": "web", "token_use": "access"}),
    "Cognito ID": ("/eu_Pool", "web", {"aud": "web", "token_use": "id", "cognito:username": "a"}),
    "Auth0": ("/", "memory", {"aud": ["memory", "https://t.example/userinfo"], "azp": "web"}),
    "Clerk": ("", "https://a.example", {"aud": None, "azp": "https://a.example", "nbf": 1, "v": 2}),
}


@pytest.mark.parametrize(("path", "audience", "claims"), SHAPES.values(), ids=SHAPES)
def test_each_providers_token_is_accepted_for_its_own_app_only(path, audience, claims):
    with FakeIssuer(path) as issuer:
        token = issuer.token("ada", **claims)
        assert checker(issuer, jwt_audiences=f"other,{audience}")(token) == ADA
        with pytest.raises(Unauthenticated, match="another app"):
            checker(issuer, jwt_audiences="other")(token)


@pytest.mark.parametrize("aud", ["https://billing.example", ["https://billing.example"], [], ""])
def test_our_clients_token_for_another_api_is_refused(issuer, check, aud):
    with pytest.raises(Unauthenticated, match="`aud`"):
        check(issuer.token("ada", aud=aud, azp=issuer.audience, client_id=issuer.audience))


@pytest.mark.parametrize(
    ("claims", "reason"),
    [
        ({"exp": 1_000_000}, "expired"),
        ({"exp": None}, "no `exp`"),
        ({"exp": []}, "well-formed"),
        ({"exp": float("inf")}, "well-formed"),
        ({"nbf": 2**40}, "not valid yet"),
        ({"sub": None}, "no `sub`"),
        ({"sub": 7}, "well-formed"),
        ({"sub": ""}, "`sub`"),
        ({"sub": "x" * 256}, "`sub`"),
        ({"aud": None}, "no `aud`"),
        ({"aud": {"a": 1}}, "another app"),
        ({"iss": None}, "`iss`"),
        ({"events": {}}, "logout"),
    ],
)
def test_a_signed_token_with_a_bad_claim_is_told_why(issuer, check, claims, reason):
    with pytest.raises(Unauthenticated, match=reason):
        check(issuer.token(**{"sub": "ada"} | claims))


def test_the_issuer_must_match_exactly_before_anything_is_fetched(issuer, check):
    for name in (issuer.name + "/", issuer.name[:-1], issuer.name.upper()):
        with pytest.raises(Unauthenticated, match="`iss`"):
            check(issuer.token("ada", iss=name))
    assert issuer.requests == []


def test_tokens_that_the_issuer_did_not_sign_are_refused(issuer, check):
    claims, named = issuer.claims("ada"), {"kid": issuer.key_id}
    header, _, signature = issuer.token("bob").split(".")
    public = issuer.key.public_key().public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo)
    symmetric = f"{segment({'alg': 'HS256', **named})}.{segment(claims)}"
    for token in (
        jwt.encode(claims, None, "none", named),
        jwt.encode(claims, rsa_key(2), "RS256", named),
        jwt.encode(claims, rsa_key(2), "RS256"),
        jwt.encode(claims, issuer.key, "PS256", named),
        jwt.encode(claims, ec.generate_private_key(ec.SECP256R1()), "ES256", named),
        f"{symmetric}.{segment(hmac.digest(public, symmetric.encode(), 'sha256'))}",
        f"{header}.{segment(claims)}.{signature}",
        f"{header}.{segment(claims)}.",
        f"{segment({'alg': ['RS256']})}.{segment(claims)}.{signature}",
        f"{segment({'alg': 'RS256', 'kid': []})}.{segment(claims)}.{signature}",
        f"{header}.{segment([])}.{signature}",
        f"{segment(b'[' * 5000)}.{segment(claims)}.{signature}",
        f"{header}.{segment(b'[' * 5000)}.{signature}",
        "a.b.c",
    ):
        with pytest.raises(Unauthenticated):
            check(token)


def test_a_jwt_cannot_name_another_user(issuer, check):
    with pytest.raises(Forbidden):
        check(issuer.token("ada"), {"x-user-id": "bob"})


def test_elliptic_curve_keys_and_tokens_without_a_key_id_work(issuer, check):
    issuer.rotate(ec.generate_private_key(ec.SECP256R1()), "ES256")
    assert check(jwt.encode(issuer.claims("ada"), issuer.key, "ES256")) == ADA
    issuer.rotate(ed25519.Ed25519PrivateKey.generate(), "EdDSA")
    assert check(issuer.token("ada")) == ADA


@pytest.mark.filterwarnings("ignore:The RSA key is")
def test_weak_and_foreign_keys_in_the_set_are_passed_over(issuer, check):
    good = issuer.token("ada")
    issuer.rotate(rsa.generate_private_key(65537, 1024))
    issuer.jwks += [7, {}, {"kty": "oct", "k": "c2VjcmV0"}, {"kty": "RSA", "n": "", "e": ""}]
    assert check(good) == ADA
    with pytest.raises(Unauthenticated):
        check(issuer.token("ada"))


def test_a_configured_key_set_needs_no_discovery(issuer):
    assert checker(issuer, jwks_url=f"{issuer.url}/keys")(issuer.token("ada")) == ADA
    assert [request.path for request in issuer.requests] == ["/keys"]


def test_discovery_must_name_our_issuer_and_a_protected_key_set(issuer):
    with FakeIssuer() as elsewhere:
        for wrong in ({"issuer": elsewhere.url}, {"jwks_uri": f"{elsewhere.url}/keys"}):
            issuer.discovery = wrong
            with pytest.raises(Unavailable, match="discovery"):
                checker(issuer)(issuer.token("ada"))
        assert elsewhere.requests == []


def test_keys_are_fetched_once_for_many_requests_and_again_at_a_rotation(issuer, check):
    old = issuer.token("ada")
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(check, [old] * 16)) == {ADA}
    assert issuer.key_fetches == 1
    issuer.rotate()
    assert check(issuer.token("ada")) == check(old) == ADA


@pytest.mark.parametrize(("status", "error"), [(200, Unauthenticated), (500, Unavailable)])
def test_unknown_key_ids_cannot_force_a_fetch_each(issuer, status, error):
    check = checker(issuer, jwks_url=f"{issuer.url}/keys")
    issuer.status = status
    for number in range(30):
        issuer.key_id = f"unknown-{number}"
        with pytest.raises(error):
            check(issuer.token("ada"))
    assert issuer.key_fetches <= 4


def test_an_issuer_that_hangs_is_given_up_on(monkeypatch, issuer, check):
    monkeypatch.setattr(signing_keys, "FETCH_TIMEOUT_SECONDS", 0.1)
    issuer.hangs = True
    with pytest.raises(Unavailable, match="timed out"):
        check(issuer.token("ada"))


class Clock:
    seconds = 0

    def __call__(self):
        return self.seconds


def test_a_withdrawn_key_stops_working_within_ten_minutes(issuer):
    keys = signing_keys.SigningKeys(issuer.name, None, clock := Clock())
    assert keys.matching("key-1")
    issuer.rotate(keep_old=False)
    clock.seconds += 601
    assert keys.matching("key-1") == []


def test_known_keys_outlast_an_outage_and_new_ones_arrive_after_it(issuer):
    keys = signing_keys.SigningKeys(issuer.name, f"{issuer.url}/keys", clock := Clock())
    keys.matching("key-1")
    issuer.rotate()
    issuer.status = 503
    clock.seconds += 86_400
    assert all(keys.matching("key-1") for _ in range(10))
    assert issuer.key_fetches == 2
    for _ in range(10):
        with pytest.raises(Unavailable):
            keys.matching("key-2")
    issuer.status = 200
    clock.seconds += 11
    assert keys.matching("key-2")
