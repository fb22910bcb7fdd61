"""An OIDC issuer on loopback."""

import time
from functools import cache

import jwt
from cryptography.hazmat.primitives.asymmetric import rsa

from tests.support.loopback import LoopbackServer


@cache
def rsa_key(number):
    """Keys are slow to make, so all issuers draw on one series."""
    return rsa.generate_private_key(public_exponent=65537, key_size=2048)


class FakeIssuer(LoopbackServer):
    """`.url`, `.audience` and `.token(sub, **claims)`. Set `.status` or `.hangs` for an outage."""

    audience = "https://memory.example"

    def __init__(self, path=""):
        super().__init__()
        self.status = 200
        self.hangs = False
        self.discovery = {}
        """Overrides fields of the discovery document."""
        self.jwks = []
        self._path = path
        self._rotations = 0
        self.rotate()

    @property
    def name(self):
        """The `iss` of its tokens: `url`, unless a path was given."""
        return self.url + self._path

    @property
    def key_fetches(self):
        return sum(request.path == "/keys" for request in self.requests)

    def rotate(self, key=None, algorithm="RS256", *, keep_old=True):
        """Publishes a new key, and signs with it from now on."""
        self._rotations += 1
        self.key = key or rsa_key(self._rotations)
        self.key_id = f"key-{self._rotations}"
        self.algorithm = algorithm
        jwk = jwt.get_algorithm_by_name(algorithm).to_jwk(self.key.public_key(), as_dict=True)
        jwk |= {"kid": self.key_id, "alg": algorithm, "use": "sig"}
        self.jwks = [*self.jwks, jwk] if keep_old else [jwk]

    def claims(self, sub, **claims):
        """A claim given as None is left out."""
        now = int(time.time())
        usual = {"iss": self.name, "sub": sub, "aud": self.audience, "iat": now, "exp": now + 3600}
        return {name: value for name, value in (usual | claims).items() if value is not None}

    def token(self, sub, **claims):
        return jwt.encode(
            self.claims(sub, **claims), self.key, self.algorithm, {"kid": self.key_id}
        )

    def serve(self, request, exchange):
        if self.hangs:
            exchange.hung_up_within(60)
        elif self.status != 200:
            exchange.send_json(self.status, {"error": "unavailable"})
        elif request.path == f"{self._path.rstrip('/')}/.well-known/openid-configuration":
            document = {"issuer": self.name, "jwks_uri": f"{self.url}/keys"}
            exchange.send_json(200, document | self.discovery)
        elif request.path == "/keys":
            exchange.send_json(200, {"keys": self.jwks})
        else:
            exchange.send_json(404, {"error": "not found"})
