"""Upstash's `allow-key-locking` script flag, which Valkey does not know.

Under that flag a script may touch only the keys in KEYS. We drop the flag and check that in Lua.
"""

import hashlib
import re

from .valkey import Command, Reply

_FLAG = b"allow-key-locking"
_SHEBANG = re.compile(rb"#!lua[ \t]+flags=(\S*)[ \t\r]*\n")
_CHECK = b" ".join(
    b"""
    local redis = (function(real)
      local declared = {}
      for _, key in ipairs(KEYS) do declared[key] = true end
      local function checked(call)
        return function(name, ...)
          local words = {}
          for i, word in ipairs({...}) do words[i] = tostring(word) end
          for _, key in ipairs(real.pcall('COMMAND', 'GETKEYS', name, unpack(words))) do
            if not declared[key] then
              error(real.error_reply('ERR Dynamic keys are not allowed in Lua scripts when'
                .. ' allow-key-locking flag is set. Key was: ' .. key))
            end
          end
          return call(name, ...)
        end
      end
      local guarded = {call = checked(real.call), pcall = checked(real.pcall)}
      return setmetatable(guarded, {__index = real})
    end)(redis);
    """.split()
)  # On one line, so that errors keep the script's line numbers.


class KeyLockingScripts:
    """Rewrites flagged scripts, while clients go on using the digests of what they wrote."""

    def __init__(self) -> None:
        self._rewritten_digests: dict[bytes, bytes] = {}

    def for_valkey(self, command: Command) -> Command:
        name, words = command[0].upper(), command[1:]
        if name in (b"EVAL", b"EVAL_RO") and words:
            return [name, self._rewrite(words[0]), *words[1:]]
        if name in (b"EVALSHA", b"EVALSHA_RO") and words:
            return [name, self._translate(words[0]), *words[1:]]
        if _is_load(command):
            return [name, words[0], self._rewrite(words[1])]
        if name == b"SCRIPT":
            return [name, *map(self._translate, words)]
        return command

    def for_client(self, command: Command, reply: Reply) -> Reply:
        return _digest(command[2]) if isinstance(reply, bytes) and _is_load(command) else reply

    def _translate(self, digest: bytes) -> bytes:
        return self._rewritten_digests.get(digest.lower(), digest)

    def _rewrite(self, script: bytes) -> bytes:
        shebang = _SHEBANG.match(script)
        if shebang is None or _FLAG not in (flags := shebang[1].split(b",")):
            return script
        others = b",".join(flag for flag in flags if flag != _FLAG)
        rewritten = b"#!lua flags=%b\n%b%b" % (others, _CHECK, script[shebang.end() :])
        self._rewritten_digests[_digest(script)] = _digest(rewritten)
        return rewritten


def _is_load(command: Command) -> bool:
    return len(command) == 3 and (command[0].upper(), command[1].upper()) == (b"SCRIPT", b"LOAD")


def _digest(script: bytes) -> bytes:
    return hashlib.sha1(script, usedforsecurity=False).hexdigest().encode()
