from coldfront.config import base
from coldfront.config.settings import *  # noqa: F403

INSTALLED_APPS = ["coldfront_federation", *base.INSTALLED_APPS]
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
TIME_ZONE = "America/New_York"
DJANGO_VITE = {
    "default": {"manifest_path": f"{base.STATICFILES_DIRS[0]}/manifest.json"}
}
