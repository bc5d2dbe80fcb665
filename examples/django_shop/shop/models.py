from django.db import models


class Order(models.Model):
    store = models.SlugField()
    item = models.CharField(max_length=100)
    quantity = models.PositiveSmallIntegerField()
    receipt = models.TextField(blank=True)
