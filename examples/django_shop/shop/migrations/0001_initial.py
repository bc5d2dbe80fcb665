from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = []

    operations = [
        migrations.CreateModel(
            name="Order",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("store", models.SlugField()),
                ("item", models.CharField(max_length=100)),
                ("quantity", models.PositiveSmallIntegerField()),
                ("receipt", models.TextField(blank=True)),
            ],
        ),
    ]
