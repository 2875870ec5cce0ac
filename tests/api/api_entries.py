"""Finds every item that a program can reach from the root of `tapeless`, and gives each a line."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain
from typing import NamedTuple

from rust_syntax import PRIVATE, Syntax, unknown, variant
from rustdoc_json import Json

ROOT = "tapeless"
STANDARD = {"std", "core", "alloc"}
# No stable program can name these.
UNSTABLE = {"Freeze", "StructuralPartialEq", "UnsafeUnpin"}


class Key(NamedTuple):
    """Where an item is defined. Unlike rustdoc's ids, this is the same in each crate's JSON."""

    kind: str
    path: tuple[str, ...]


def entries(crates: dict[str, Json]) -> set[str]:
    api = Api(crates)
    counts = Counter(f"{path}: {text}" for path, text in chain(api.items(), api.impls()))
    # Rustdoc does not expand a macro's constant expression, so two impls can read the same.
    return {line if count == 1 else f"{line}  ({count} of these)" for line, count in counts.items()}


def key_of(crate: Json, id_: int) -> Key | None:
    summary = crate["paths"].get(str(id_))
    return summary and Key(summary["kind"], tuple(summary["path"]))


def macro_key(crate_name: str, item: Json) -> Key | None:
    """Rustdoc gives a procedural macro no path in its own crate."""
    kinds = {"attr": "proc_attribute", "derive": "proc_derive", "bang": "macro"}
    macro = item["inner"].get("proc_macro")
    return macro and Key(kinds[macro["kind"]], (crate_name, item["name"]))


def children(crate: Json, ids: list[int | None]) -> list[Json]:
    """Those that are neither private nor hidden."""
    return [crate["index"][str(id_)] for id_ in ids if str(id_) in crate["index"]]


def mentioned(value: Json) -> Iterator[Json]:
    """Each path in a type or a bound, from the outside in."""
    if isinstance(value, dict):
        if "path" in value and "id" in value:
            yield value
        value = list(value.values())
    for part in value if isinstance(value, list) else []:
        yield from mentioned(part)


class Api:
    def __init__(self, crates: dict[str, Json]) -> None:
        self.crates = crates
        self.definitions = {
            key: (crate, item)
            for name, crate in crates.items()
            for item in crate["index"].values()
            if item["crate_id"] == 0 and (key := key_of(crate, item["id"]) or macro_key(name, item))
        }
        self.exports = list(self.exported(crates[ROOT], crates[ROOT]["root"], ""))
        # An item is listed in full under one path, and its other paths point there.
        self.homes: dict[Key, str] = {}
        by_preference = sorted(self.exports, key=lambda it: (it[0].startswith("prelude::"), it[0]))
        for path, key in by_preference:
            self.homes.setdefault(key, path)

    def exported(self, crate: Json, module: int, prefix: str) -> Iterator[tuple[str, Key]]:
        for item in children(crate, crate["index"][str(module)]["inner"]["module"]["items"]):
            use = item["inner"].get("use")
            key = key_of(crate, (use or item)["id"])
            if key is None or (use and use["is_glob"]):
                raise unknown("export", item)
            if key.path[0] in self.crates and key not in self.definitions:
                raise unknown("export of a hidden item", item)
            path = prefix + (use or item)["name"]
            yield path, key
            if key.kind == "module":
                owner, inner = self.definitions[key]
                yield from self.exported(owner, inner["id"], f"{path}::")

    def name_of(self, crate: Json, path: Json) -> str:
        """Ours and the standard library's go by their last word, and a dependency's in full."""
        key = key_of(crate, path["id"])
        if key in self.homes:
            return self.homes[key].split("::")[-1]
        if key is None or key.path[0].startswith(ROOT):
            return PRIVATE + str(path["path"]).split("::")[-1]
        return key.path[-1] if key.path[0] in STANDARD else f"{key.path[0]}::{key.path[-1]}"

    def syntax(self, crate: Json) -> Syntax:
        return Syntax(lambda path: self.name_of(crate, path))

    def items(self) -> Iterator[tuple[str, str]]:
        for path, key in self.exports:
            if self.homes[key] != path:
                yield path, f"re-export of {key.kind} {self.homes[key]}"
            elif key not in self.definitions:
                yield path, f"re-export of {key.kind} {key.path[0]}::{key.path[-1]}"
            else:
                yield from self.described(*self.definitions[key], path)

    def described(self, crate: Json, item: Json, path: str) -> Iterator[tuple[str, str]]:
        """An item, and its fields, variants or members."""
        rust, (kind, it) = self.syntax(crate), variant(item["inner"])
        generics = it.get("generics") if isinstance(it, dict) else None
        parameters = rust.parameters(generics) if generics else ""
        where = rust.where(generics) if generics else ""
        members: list[Json] = []
        match kind:
            case "module":
                yield path, "mod"
            case "macro":
                # A rule that starts with `@` is the macro's own business.
                for rule in re.findall(r"^    \(\s*([^@\s].*?)\s*\) => ", it, re.M | re.S):
                    yield path, f"macro ({' '.join(rule.split())})"
            case "proc_macro":
                yield path, " ".join([f"{it['kind']} macro", *(f"#[{x}]" for x in it["helpers"])])
            case "function":
                yield path, rust.function(it)
            case "struct_field":
                yield path, f"field {rust.type(it)}"
            case "constant" | "assoc_const":
                yield path, f"const {rust.type(it['type'])}"
            case "type_alias":
                yield path, f"type{parameters}{where} = {rust.type(it['type'])}"
            case "assoc_type":
                bounds = [bound for bound in it["bounds"] if PRIVATE not in rust.bound(bound)]
                yield path, rust.bounded(f"type{parameters}", bounds) + where
            case "struct" | "enum" | "variant":
                body, members = self.body(crate, item)
                yield path, f"{kind}{parameters}{where}{body}"
            case "trait":
                bounds = [bound for bound in it["bounds"] if PRIVATE not in rust.bound(bound)]
                members = children(crate, it["items"])
                words = ["sealed"] * (len(bounds) < len(it["bounds"]))
                words += ["dyn-compatible"] * it["is_dyn_compatible"] + ["unsafe"] * it["is_unsafe"]
                head = rust.bounded(" ".join([*words, f"trait{parameters}"]), bounds)
                required = [member["name"] for member in members if is_required(member)]
                yield path, f"{head}{where} {{{', '.join(sorted(required))}}}"
            case _:
                raise unknown("item", item)
        for member in members:
            yield from self.described(crate, member, f"{path}::{member['name']}")

    def body(self, crate: Json, item: Json) -> tuple[str, list[Json]]:
        """The fields or variants. If a program can rely on having them all, the text names them."""
        kind, it = variant(item["inner"])
        form, fields = ("enum", it) if kind == "enum" else variant(it["kind"])
        if form == "tuple":
            ids, is_partial = fields, None in fields
        else:
            fields = fields or {}
            ids = fields.get("fields", fields.get("variants", []))
            is_partial = any(fields.get(f"has_stripped_{it}") for it in ("fields", "variants"))
        members = children(crate, ids)
        names = ", ".join(member["name"] for member in members)
        if "non_exhaustive" in item["attrs"]:
            return " #[non_exhaustive]", members
        if is_partial:
            return " {..}", members
        return {"tuple": f"({names})"}.get(form, f" {{{names}}}" if fields else ""), members

    def impls(self) -> Iterator[tuple[str, str]]:
        for crate in self.crates.values():
            for item in crate["index"].values():
                impl = item["inner"].get("impl")
                # A blanket impl of ours is listed where it is written, and not for each type.
                if impl and not impl["blanket_impl"] and not impl["is_negative"]:
                    yield from self.implemented(crate, impl)

    def implemented(self, crate: Json, impl: Json) -> Iterator[tuple[str, str]]:
        rust, trait = self.syntax(crate), impl["trait"]
        keys = (key_of(crate, path["id"]) for path in mentioned([impl["for"], trait]))
        homes = [self.homes[key] for key in keys if key in self.homes]
        named = [rust.type(impl["for"]), rust.name_of(trait) if trait else ""]
        if not homes or any(name.startswith(PRIVATE) or name in UNSTABLE for name in named):
            return
        members, generics = children(crate, impl["items"]), impl["generics"]
        if not trait:
            head = f"impl{rust.parameters(generics)} {named[0]}{rust.where(generics)}"
            for member in members:
                for path, text in self.described(crate, member, f"{homes[0]}::{member['name']}"):
                    yield path, f"{text}  [{head}]"
            return
        types = [
            f"type {member['name']}{rust.parameters(it['generics'])} = {rust.type(it['type'])}"
            for member in members
            if (it := member["inner"].get("assoc_type")) and self.shows(crate, trait, member)
        ]
        head = f"impl{rust.parameters(generics)} {rust.path(trait)} for {named[0]}"
        body = f" {{{'; '.join(sorted(types))}}}" if types else ""
        yield homes[0], head + rust.where(generics) + body

    def shows(self, crate: Json, trait: Json, member: Json) -> bool:
        """Whether a member of an impl is one that its trait does not hide."""
        if (key := key_of(crate, trait["id"])) not in self.homes:
            return True
        owner, item = self.definitions[key]
        shown = children(owner, item["inner"]["trait"]["items"])
        return any(it["name"] == member["name"] for it in shown)


def is_required(member: Json) -> bool:
    """Whether each impl of the trait must have this member."""
    kind, it = variant(member["inner"])
    return not it[{"function": "has_body", "assoc_const": "value", "assoc_type": "type"}[kind]]
