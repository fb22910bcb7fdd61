"""Secrets are found and removed; what only looks like one is left alone."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from twotier.text.secrets import MARK, holds_secret, is_secret_key, redact

# Put together here, so that no scanner takes this file for a leak.
RANDOM = "aB3dE5gH7jK9" * 3
PEM = "PRIVATE" + " KEY-----"


@pytest.mark.parametrize(
    ("sentence", "secret"),
    [
        ("My card is {}, thanks.", "4111 1111 1111 1111"),
        ("Since 2024 {} 12/26", "5555-5555-5555-4444"),
        ("Pay with {}.", "4242424242424242"),
        ("Amex {}", "3782 822463 10005"),
        ("カードは{}です", "4111111111111111"),
        ("Use {} for now", f"sk-ant-api03-{RANDOM}"),
        ("Use {} for now", f"ghp_{RANDOM}"),
        ("Use {} for now", f"AIza{RANDOM}"),
        ("Use {} for now", "AKIA" + "A1" * 8),
        ("Use {} for now", f"eyJ{RANDOM}.eyJ{RANDOM}.{RANDOM}"),
        ("Here:\n{}\nThanks", f"-----BEGIN RSA {PEM}\n{RANDOM}\n-----END RSA {PEM}"),
        ("Cut short: {}", f"-----BEGIN {PEM}\n{RANDOM}"),
        ("postgres://{}@db.example.com/app", "app:p@ss"),
        ("https://example.com/v1?page=2&key={}", RANDOM),
        ("Authorization: Bearer {}", RANDOM),
        ("AWS_SECRET_ACCESS_KEY={}", f"{RANDOM}/x"),
        ("my api key is {}.", "abcd1234efgh5678"),
        ("My password is {} and I live in Rome.", "hunter2"),
        ("The password for my bank is {}.", "swordfish"),
        ("my password is {}, ok?", "correct horse battery staple"),
        ("my password is {}", "Darling"),
        ("my password's {}", "hunter2"),
        ("the password I use is {}", "hunter2"),
        ("I changed my password to {}", "Tr0ub4dor&3"),
        ("{} is my wifi password", "hunter2"),
        ('{{"password": "{}", "user": "ada"}}', "two words"),
        ("DB_PASSWORD={}", "abc"),
        ("password = {}", "Summer(2024"),
        ("password = {})", "SecretStr('swordfish'"),
        ("if password == '{}':", "swordfish"),
        ("İİİ ŞİFRE: {}", "Deniz42"),
        (r'{{"file": "# keys\r\n{}\nnext"}}', f"ghp_{RANDOM}"),
        (r'{{"text": "{{\"user\": \"ada\", \"password\": \"{}\"}}"}}', "swordfish"),
        ("My PIN is {}.", "4821"),
        ("cvv {}", "123"),
        ("Mi contraseña del banco es {}", "perro"),
        ("Mein Passwort lautet {}", "Sonne123"),
        ("Mon mot de passe est {}", "soleil"),
        ("мой пароль - {}", "солнце"),
        ("我的密码是{}，谢谢", "abc123"),
        ("パスワードは{}です", "abc123"),
    ],
)
def test_a_secret_is_replaced_and_the_rest_is_kept(sentence, secret):
    assert holds_secret(sentence.format(secret))
    assert redact(sentence.format(secret)) == sentence.format(MARK)


@pytest.mark.parametrize(
    "text",
    [
        "I forgot my password",
        "My password is too weak, and the old password was changed yesterday.",
        "The wifi password is on the fridge.",
        "My password manager is Bitwarden.",
        "A password is 12 characters long.",
        "How do I change my password to something stronger?",
        "Mon mot de passe est trop court",
        "Call +4915112345678 or 415-555-2671.",
        "4111 1111 1111 1112 fails the check.",
        "Order number 4111111111111111, or was it 112-4111111-1111111?",
        "From 2024-03-10 to 2024-03-12, at 1710028800000.",
        "The key is patience. Primary key: customer_id_2024.",
        "Pin 13 is high. I went spinning 1000 times.",
        "password = request.form['password']",
        'connect(password=os.getenv("DB_PASSWORD"))',
        "hashed_password = generate_password_hash(form.password.data)",
        "sk-learn-is-a-library-for-ml",
        "https://example.com:8443?to=ada@example.com",
        "The commit is 6418cb6f0a1b2c3d4e5f60718293a4b5c6d7e8f9.",
    ],
)
def test_ordinary_text_is_left_alone(text):
    assert not holds_secret(text)
    assert redact(text) == text


def test_text_that_holds_the_mark_counts_as_holding_a_secret():
    assert holds_secret("The user's code is [REDACTED].")


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.text(max_size=40), st.text(max_size=40))
def test_a_card_on_its_own_line_never_survives(before, after):
    assert "4111 1111" not in redact(f"{before}\ncard 4111 1111 1111 1111,\n{after}")


@pytest.mark.parametrize(
    "unit", ["4 ", "eyJ", "sk-", "://a:", "password for ", "\\", "\\n", f"-----BEGIN {PEM}"]
)
def test_a_secret_is_found_after_the_longest_message_of_near_misses(unit):
    text = unit * (100_000 // len(unit)) + "\nMy password is hunter2"
    assert "hunter2" not in redact(text)


@pytest.mark.parametrize("key", ["password", "wifi_password", "apiKey", "API-Key", "card_number"])
def test_a_key_that_names_a_secret_is_recognised(key):
    assert is_secret_key(key)


@pytest.mark.parametrize("key", ["name", "password_manager", "pinterest", "secret_santa", "spin"])
def test_other_keys_are_allowed(key):
    assert not is_secret_key(key)
