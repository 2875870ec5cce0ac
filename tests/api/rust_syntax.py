"""Writes the types, bounds and signatures of rustdoc's JSON as Rust."""

from collections.abc import Callable, Iterable

from rustdoc_json import Json

PRIVATE = "private::"


def variant(value: Json) -> tuple[str, Json]:
    """The name and the contents of a value of one of the format's enums."""
    if isinstance(value, str):
        return value, None
    [(name, contents)] = value.items()
    return name, contents


def unknown(what: str, value: Json) -> NotImplementedError:
    return NotImplementedError(f"tests/api cannot list this {what} yet: {value}")


def angled(items: Iterable[str]) -> str:
    text = ", ".join(items)
    return text and f"<{text}>"


class Syntax:
    """`name_of` gives the name to write for a path."""

    def __init__(self, name_of: Callable[[Json], str]) -> None:
        self.name_of = name_of

    def path(self, path: Json) -> str:
        return self.name_of(path) + self.arguments(path["args"])

    def arguments(self, arguments: Json) -> str:
        match arguments and variant(arguments):
            case None:
                return ""
            case "angle_bracketed", it:
                return angled([*map(self.term, it["args"]), *map(self.binding, it["constraints"])])
            case "parenthesized", it:
                return f"({', '.join(map(self.type, it['inputs']))}){self.result(it['output'])}"
        raise unknown("list of arguments", arguments)

    def term(self, term: Json) -> str:
        match variant(term):
            case "type", it:
                return self.type(it)
            case "lifetime", it:
                return str(it)
            case "const" | "constant", it:
                return str(it["expr"])
        raise unknown("argument", term)

    def binding(self, constraint: Json) -> str:
        name = f"{constraint['name']}{self.arguments(constraint['args'])}"
        kind, it = variant(constraint["binding"])
        return f"{name} = {self.term(it)}" if kind == "equality" else self.bounded(name, it)

    def type(self, type_: Json) -> str:
        match variant(type_):
            case "generic" | "primitive", name:
                return str(name)
            case "resolved_path", path:
                return self.path(path)
            case "tuple", items:
                return f"({', '.join(map(self.type, items))}{',' * (len(items) == 1)})"
            case "slice", item:
                return f"[{self.type(item)}]"
            case "array", it:
                return f"[{self.type(it['type'])}; {it['len']}]"
            case "borrowed_ref", it:
                lifetime = f"{it['lifetime']} " if it["lifetime"] else ""
                return f"&{lifetime}{'mut ' * it['is_mutable']}{self.type(it['type'])}"
            case "impl_trait", bounds:
                return f"impl {self.bounds(bounds)}"
            case "dyn_trait", it:
                bounds = [self.path(bound["trait"]) for bound in it["traits"]]
                return "dyn " + " + ".join(bounds + [it["lifetime"]] * bool(it["lifetime"]))
            case "qualified_path", it:
                owner = self.type(it["self_type"])
                # The path is empty where the source left the trait out.
                if it["trait"] and it["trait"]["path"]:
                    owner = f"<{owner} as {self.path(it['trait'])}>"
                return f"{owner}::{it['name']}{self.arguments(it['args'])}"
        raise unknown("type", type_)

    def result(self, type_: Json) -> str:
        return f" -> {self.type(type_)}" if type_ else ""

    def bound(self, bound: Json) -> str:
        match variant(bound):
            case "trait_bound", it:
                maybe = "?" * (it["modifier"] == "maybe")
                return f"{self.binder(it)}{maybe}{self.path(it['trait'])}"
            case "outlives", lifetime:
                return str(lifetime)
        raise unknown("bound", bound)

    def binder(self, owner: Json) -> str:
        lifetimes = angled(it["name"] for it in owner["generic_params"])
        return lifetimes and f"for{lifetimes} "

    def bounds(self, bounds: Json) -> str:
        """They are sorted, since their order means nothing."""
        return " + ".join(sorted(map(self.bound, bounds)))

    def bounded(self, name: str, bounds: Json) -> str:
        return f"{name}: {self.bounds(bounds)}" if bounds else name

    def parameter(self, parameter: Json) -> str:
        name: str = parameter["name"]
        match variant(parameter["kind"]):
            case "type", it:
                default = f" = {self.type(it['default'])}" if it["default"] else ""
                return self.bounded(name, it["bounds"]) + default
            case "const", it:
                default = f" = {it['default']}" if it["default"] else ""
                return f"const {name}: {self.type(it['type'])}{default}"
            case "lifetime", it:
                return f"{name}: {' + '.join(it['outlives'])}" if it["outlives"] else name
        raise unknown("parameter", parameter)

    def parameters(self, generics: Json) -> str:
        """An `impl Trait` argument has one too, which is left out."""
        named = [it for it in generics["params"] if not variant(it["kind"])[1].get("is_synthetic")]
        return angled(map(self.parameter, named))

    def predicate(self, predicate: Json) -> str:
        match variant(predicate):
            case "bound_predicate", it:
                return self.binder(it) + self.bounded(self.type(it["type"]), it["bounds"])
            case "lifetime_predicate", it:
                return f"{it['lifetime']}: {' + '.join(it['outlives'])}"
        raise unknown("predicate", predicate)

    def where(self, generics: Json) -> str:
        predicates = ", ".join(sorted(map(self.predicate, generics["where_predicates"])))
        return predicates and f" where {predicates}"

    def function(self, function: Json) -> str:
        words = [word for word in ("const", "async", "unsafe") if function["header"][f"is_{word}"]]
        generics, signature = function["generics"], function["sig"]
        inputs = ", ".join(self.input(name, type_) for name, type_ in signature["inputs"])
        head = " ".join([*words, "fn"]) + self.parameters(generics)
        return f"{head}({inputs}){self.result(signature['output'])}{self.where(generics)}"

    def input(self, name: str, type_: Json) -> str:
        """No caller sees a parameter's name, but it shows when two of one type have swapped."""
        text = self.type(type_)
        return text.replace("Self", "self") if name == "self" else f"{name}: {text}"
