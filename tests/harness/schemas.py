"""Fifty schemas of the kinds that clients send: Pydantic's own, and some in the form of Zod's."""

import datetime
import enum
import ipaddress
import uuid
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, create_model


class Colour(enum.StrEnum):
    red = "red"
    green = "green"
    greenish = "greenish"


class Priority(enum.IntEnum):
    low = 1
    high = 10
    urgent = 100


class Person(BaseModel):
    """Someone to invite."""

    name: str = Field(description="In full", examples=["Ada"])
    age: int


class Address(BaseModel):
    model_config = ConfigDict(extra="forbid")
    street: str = Field(max_length=20)
    postcode: str = Field(pattern=r"^[A-Z]{2}\d{1,2} \d[A-Z]{2}$")
    flat: int | None = None


class Customer(BaseModel):
    person: Person
    home: Address
    work: Address | None


class Item(BaseModel):
    code: Annotated[str, Field(pattern=r"^[a-f0-9]{6}$")]
    count: Annotated[int, Field(ge=1, le=99)] = 1
    price: Annotated[float, Field(gt=0)]


class Order(BaseModel):
    id: uuid.UUID
    items: list[Item] = Field(min_length=1, max_length=3)
    state: Literal["open", "paid", "sent"]


class Cat(BaseModel):
    kind: Literal["cat"]
    lives: int = Field(ge=0, le=9)


class Dog(BaseModel):
    kind: Literal["dog"]
    tricks: list[str]


class Tree(BaseModel):
    value: int
    children: list["Tree"] = Field(default=[], max_length=2)


class Chain(BaseModel):
    label: Colour
    next: "Chain | None"


class Step(BaseModel):
    explanation: str
    output: str


PYDANTIC_TYPES = [
    Person,
    Address,
    Customer,
    Item,
    Order,
    Tree,
    Chain,
    create_model("Empty"),
    create_model("Reasoning", steps=list[Step], final_answer=str),
    create_model("Flags", a=bool, b=(bool, False), c=(bool | None, None)),
    create_model("Defaults", x=(int, 0), y=(float, 1.5), z=(str, "")),
    create_model("Enums", colour=Colour, priority=Priority, other=(Colour, Colour.red)),
    create_model("Literals", one=Literal[1], mixed=Literal["a", 2, True, None]),
    create_model("Escapes", text=Literal['say "hi"', "back\\slash", "line\nend", "naïve 🐱"]),
    create_model("Aliases", a=(int, Field(alias="first name")), b=(bool, Field(alias='größe"'))),
    create_model("Prefixes", a=(int, 0), ab=(int, 0), abc=(int, 0)),
    create_model("Range", low=(int, Field(ge=-40, le=125)), high=(int, Field(gt=999, lt=70000))),
    create_model("Signs", up=(int, Field(gt=0)), down=(int, Field(le=-17))),
    create_model(
        "Shares", share=(float, Field(ge=0, le=1)), angle=(float, Field(gt=-90.5, lt=90.5))
    ),
    create_model("Lengths", short=(str, Field(max_length=3)), long=(str, Field(min_length=12))),
    create_model("Exact", code=(str, Field(min_length=4, max_length=4))),
    create_model("Phone", number=(str, Field(pattern=r"^\+?\d{3}(-\d{2,4}){1,3}$"))),
    create_model(
        "Slug", slug=(str, Field(pattern=r"^[a-z]+(-[a-z]+)*$", min_length=3, max_length=9))
    ),
    create_model("Unanchored", text=(str, Field(pattern=r"\d"))),
    create_model("Times", day=datetime.date, at=datetime.datetime, time=datetime.time),
    create_model("Span", lasts=datetime.timedelta),
    create_model("Hosts", four=ipaddress.IPv4Address, id=uuid.UUID),
    create_model("Unions", value=int | str | None, many=list[bool | float]),
    create_model("Pets", pet=Cat | Dog),
    create_model("Tagged", pet=(Cat | Dog, Field(discriminator="kind"))),
    create_model("Point", xy=tuple[float, float], named=tuple[str, int, bool]),
    create_model("Matrix", rows=list[Annotated[list[int], Field(min_length=2, max_length=2)]]),
    create_model("Scores", by_name=dict[str, int]),
    create_model("Loose", anything=Any, extras=dict[str, Any]),
    create_model("Team", members=dict[str, Person], lead=(Person | None, None)),
    list[Person],
    Annotated[list[Colour], Field(min_length=3, max_length=5)],
    float | None,
]


def zod(draft, **properties):
    """An object. A name that ends in _ is optional."""
    return {
        "$schema": draft,
        "type": "object",
        "properties": {name.rstrip("_"): schema for name, schema in properties.items()},
        "required": [name for name in properties if not name.endswith("_")],
        "additionalProperties": False,
    }


ZOD_3, ZOD_4 = (
    "http://json-schema.org/draft-07/schema#",
    "https://json-schema.org/draft/2020-12/schema",
)
STRING, NUMBER, NULL = {"type": "string"}, {"type": "number"}, {"type": "null"}
SAFE_INTEGER = {"type": "integer", "minimum": 1 - 2**53, "maximum": 2**53 - 1}
HEX = "[0-9a-fA-F]"
ZOD_UUID = f"^({HEX}{{8}}-{HEX}{{4}}-[1-8]{HEX}{{3}}-[89abAB]{HEX}{{3}}-{HEX}{{12}})$"


def variant(tag, **properties):
    schema = zod(None, type={"type": "string", "const": tag}, **properties)
    return {key: value for key, value in schema.items() if key != "$schema"}


ZOD_SCHEMAS = [
    zod(ZOD_3, name=STRING, note_=STRING, rating={"type": ["number", "null"]}),
    zod(ZOD_3, mail=STRING | {"format": "email"}, site_=STRING | {"format": "uri"}),
    zod(ZOD_3, size={"type": "string", "enum": ["S", "M", "XL", "XXL"], "default": "M"}),
    zod(ZOD_3, start=variant("place", x=NUMBER), end={"$ref": "#/properties/start"}),
    zod(ZOD_3, count={"type": "integer", "exclusiveMinimum": 0}, id={"type": ["string", "number"]}),
    zod(ZOD_3, pair={"type": "array", "minItems": 2, "maxItems": 2, "items": [STRING, NUMBER]}),
    zod(ZOD_3, root={"$ref": "#/definitions/node"})
    | {"definitions": {"node": variant("node", left_={"$ref": "#/definitions/node"})}},
    zod(ZOD_4, count=SAFE_INTEGER, maybe={"anyOf": [STRING, NULL]}),
    zod(ZOD_4, id=STRING | {"format": "uuid", "pattern": ZOD_UUID}),
    zod(ZOD_4, event={"anyOf": [variant("click", x=SAFE_INTEGER), variant("key", key=STRING)]}),
    zod(ZOD_4, prices={"type": "object", "propertyNames": STRING, "additionalProperties": NUMBER}),
    zod(ZOD_4, name=STRING, parts={"type": "array", "maxItems": 1, "items": {"$ref": "#"}}),
]

SCHEMAS = [TypeAdapter(each).json_schema() for each in PYDANTIC_TYPES] + ZOD_SCHEMAS


def response_format(schema):
    return {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
