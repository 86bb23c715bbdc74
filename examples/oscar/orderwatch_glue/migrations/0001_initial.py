from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True
    dependencies = (("order", "0001_initial"),)
    operations = (
        migrations.CreateModel(
            name="Call",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("path", models.TextField()),
                ("body", models.JSONField()),
                ("order", models.ForeignKey("order.order", models.CASCADE, related_name="orderwatch_calls")),
            ],
        ),
    )
