"""Users and a background job write at once. A row's `v` is the actor its events must have."""

import sys
from concurrent.futures import ThreadPoolExecutor

import django
from django.conf import settings
from django.db import connection, models, transaction
from django.http import HttpResponse
from django.test import Client
from django.urls import path

port, name = sys.argv[1:]
server = {"HOST": "127.0.0.1", "PORT": port, "NAME": name, "USER": "postgres"}
settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.postgresql", **server}},
    INSTALLED_APPS=["django.contrib.contenttypes", "django.contrib.auth"],
    MIDDLEWARE=["__main__.authenticate", "audit_actor.middleware"],
    ROOT_URLCONF="__main__",
    ALLOWED_HOSTS=["testserver"],
    SECRET_KEY="test",
)
django.setup()


class Row(models.Model):
    id = models.AutoField(primary_key=True)
    v = models.TextField()

    class Meta:
        app_label = "shop"
        db_table = "t"


def authenticate(get_response):
    from django.contrib.auth.models import AnonymousUser, User

    def handle(request):
        user = request.GET["user"]
        request.user = User(username=user) if user else AnonymousUser()
        return get_response(request)

    return handle


def write(actor):
    """Six events."""
    row = Row.objects.create(v=actor)
    with transaction.atomic():
        other, _ = Row.objects.bulk_create([Row(v=actor), Row(v=actor)])
        other.delete()
    with connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM t WHERE id = {row.id}; -- no parameters")
        cursor.executemany("INSERT INTO t (v) VALUES (%s)", [[actor]])


def view(request):
    write(request.user.get_username())
    return HttpResponse()


def visit(user):
    for _ in range(5):
        assert Client().get("/", {"user": user}).status_code == 200


def job():
    from audit_actor import acting_as

    for _ in range(5):
        with acting_as("nightly"):
            write("nightly")
        write("")


urlpatterns = [path("", view)]
with ThreadPoolExecutor(6) as pool:
    users = ["ann@example.com", "o'neil */ 100%", "jürgen", "%s", ""]
    for work in [pool.submit(job), *(pool.submit(visit, user) for user in users)]:
        work.result()
