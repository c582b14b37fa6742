"""Models outside the platform. Nothing here needs a database, a server or MLflow."""
