"""The Django project and its one app. Private to the server: its public surface is the HTTP API."""
