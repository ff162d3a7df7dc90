"""Failing Python jobs, run by record.py."""

import asyncio
import os
import smtplib
import traceback
import urllib.error
import urllib.request
from types import SimpleNamespace

import aiohttp
import anthropic
import botocore.config
import botocore.session
import httpx
import openai
import psycopg
import pydantic
import requests
import sqlalchemy
import stripe

ID, EMAIL = int(os.environ["ID"]), os.environ["EMAIL"]
URL = {name[4:].lower(): value for name, value in os.environ.items() if name.startswith("URL_")}


class SyncError(Exception):
    pass


def case(label, root_type):
    def run(job):
        print("@@", job.__name__, label, root_type)
        try:
            job()
        except Exception:
            print(traceback.format_exc())

    return run


@case("unknown", "AttributeError")
def attribute_bug():
    plan = SimpleNamespace(id=ID).__dict__.get("plan")
    return plan.rate_limit * 60


@case("transient", "ConnectionRefusedError")
def requests_refused():
    requests.get(f"{URL['closed']}/orders/{ID}", timeout=5)


@case("auth", "requests.exceptions.HTTPError")
def wrapped_unauthorized():
    try:
        requests.get(f"{URL['expired']}/contacts/{ID}", timeout=5).raise_for_status()
    except requests.HTTPError as error:
        raise SyncError(f"could not sync contact {ID}") from error


@case("unknown", "KeyError")
def bug_while_handling_not_found():
    try:
        urllib.request.urlopen(f"{URL['missing']}/orders/{ID}", timeout=5)
    except urllib.error.HTTPError as error:
        return dict(error.headers)["X-Trace"]


@case("timeout", "httpx.ReadTimeout")
def httpx_timeout():
    httpx.get(f"{URL['hang']}/reports/{ID}", timeout=0.3)


@case("rate_limited", "aiohttp.client_exceptions.ClientResponseError")
def task_group_busy():
    async def fetch_all():
        async with aiohttp.ClientSession(raise_for_status=True) as session, asyncio.TaskGroup() as group:
            group.create_task(session.get(f"{URL['busy']}/pages/{ID}"))

    asyncio.run(fetch_all())


@case("rate_limited", "botocore.errorfactory.ThrottlingException")
def aws_throttled():
    config = botocore.config.Config(region_name="us-east-1", retries={"max_attempts": 0})
    client = botocore.session.Session().create_client(
        "kinesis", endpoint_url=URL["aws"], aws_access_key_id="x", aws_secret_access_key="x", config=config
    )
    client.put_record(StreamName="events", Data=b"{}", PartitionKey=str(ID))


@case("quota", "openai.RateLimitError")
def openai_quota():
    client = openai.OpenAI(base_url=URL["openai"], api_key="x", max_retries=0)
    client.embeddings.create(model="small", input=EMAIL)


@case("transient", "anthropic.OverloadedError")
def anthropic_overloaded():
    client = anthropic.Anthropic(base_url=URL["anthropic"], api_key="x", max_retries=0)
    client.messages.create(model="small", max_tokens=9, messages=[{"role": "user", "content": EMAIL}])


@case("permanent", "stripe._error.CardError")
def card_declined():
    stripe.api_base, stripe.api_key = URL["stripe"], "x"
    stripe.PaymentIntent.create(amount=ID, currency="eur")


@case("timeout", "psycopg.errors.QueryCanceled")
def statement_timeout():
    with psycopg.connect(options="-c statement_timeout=100") as connection:
        connection.execute("select pg_sleep(2), (select rate_limit from quota where customer_id = %s)", [ID])


@case("permanent", "psycopg.errors.UniqueViolation")
def duplicate_with_misleading_parameters():
    insert = sqlalchemy.text("insert into customers values (:id, :email, :note)")
    note = "got 429 Too Many Requests" if ID % 3 else "says the connection timed out"
    with sqlalchemy.create_engine("postgresql+psycopg://").begin() as connection:
        for number in (ID, ID + 1):
            connection.execute(insert, {"id": number, "email": EMAIL, "note": note})


@case("unknown", "psycopg.errors.UndefinedColumn")
def missing_column():
    query = sqlalchemy.text("select rate_limit, timeout from quota where customer_id = :id")
    with sqlalchemy.create_engine("postgresql+psycopg://").begin() as connection:
        connection.execute(query, {"id": ID})


@case("permanent", "pydantic_core._pydantic_core.ValidationError")
def invalid_misleading_input():
    class Ticket(pydantic.BaseModel):
        priority: int

    Ticket(priority="service unavailable" if ID % 3 else "quota exceeded")


@case("permanent", "smtplib.SMTPRecipientsRefused")
def no_mailbox():
    with smtplib.SMTP("127.0.0.1", int(os.environ["PORT_SMTP"]), local_hostname="app") as smtp:
        smtp.sendmail("shop@example.com", [EMAIL], "Your receipt")
