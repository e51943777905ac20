"""Pictures of invented receipts with their true fields, to score rules not tuned on them."""

import datetime
import io
import tomllib
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from random import Random

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

# A bar separates alternatives, and a semicolon the entries of a list.
COUNTRIES = tomllib.loads("""
[us]
money = "USD;1,234.56;${}|${}|USD {}"
rates = "6.25|7|8.875"
dates = "%m/%d/%Y|%m/%d/%y|{short} {day}, %Y|{month} {day}, %Y|%m-%d-%Y"
address = "418 Alder Street;Dayton, OH 45402;(937) 555-0142"
tax = "Sales Tax|Tax|State Tax;Tax ID 31-4820917"
[gb]
money = "GBP;1,234.56;£{}|£{}|GBP {}"
rates = "20|5"
dates = "%d/%m/%Y|%d/%m/%y|{day} {short} %Y|%d-{short}-%y|%d{short}%Y"
address = "27 Mill Lane;Leeds LS6 2QT;Tel: 0113 496 0718"
tax = "VAT|VAT incl.;VAT No. 284 6610 37"
[au]
money = "AUD;1,234.56;${}|AUD {}"
rates = "10"
dates = "%d/%m/%Y|%d {short} %Y|%d/%m/%y"
address = "Shop 3, 96 Wattle Rd;Geelong VIC 3220 Australia;Ph 03 5550 1874"
tax = "GST|GST included|Total includes GST;ABN 41 208 553 176"
[de]
money = "EUR;1.234,56;{} €|{} EUR|EUR {}"
rates = "19|7"
dates = "%d.%m.%Y|%d.%m.%y|{day}. {month} %Y|%Y-%m-%d"
address = "Lindenstraße 14;34117 Kassel;Tel. 0561/470 2291"
tax = "MwSt|enth. MwSt.|USt.;St.-Nr. 026/831/40172"
[ch]
money = "CHF;1'234.56;CHF {}|{} CHF"
rates = "8.1|2.6"
dates = "%d.%m.%Y|%d.%m.%y|{day}. {month} %Y"
address = "Seeweg 8;CH-3600 Thun;033 555 18 24"
tax = "MWST|inkl. MWST;CHE-204.518.377"
[fr]
money = "EUR;1 234,56;{} €|{}€|{} EUR"
rates = "20|10|5.5"
dates = "%d/%m/%Y|%d-%m-%Y|{day} {month} %Y|%d/%m/%y"
address = "52 rue des Tanneurs;37000 Tours;Tél. 02.61.91.12.08"
tax = "TVA|Dont TVA;SIRET 512 804 377 00021"
[es]
money = "EUR;1.234,56;{} €|{}€|{} EUR"
rates = "21|10"
dates = "%d/%m/%Y|%d-%m-%y|{day} de {month} de %Y"
address = "C/ del Olmo, 31;09003 Burgos;Tfno. 947 00 21 64"
tax = "IVA|Cuota IVA;CIF B-09418276"
[it]
money = "EUR;1.234,56;€ {}|{} €|EUR {}"
rates = "22|10"
dates = "%d-%m-%Y|%d/%m/%y|{day} {month} %Y"
address = "Via dei Tigli 7;43121 Parma (PR);Tel. 0521 004417"
tax = "di cui IVA|IVA;P.IVA 02741860345"
""")
LANGUAGES = tomllib.loads("""
[en]
months = "January February March April May June July August September October November December"
names = "Copper Finch|Harbour & Vine|Two Larches|Old Quarry|Bluewhistle|Northfold"
trades = "{} Market|{} Supplies;The {} Kitchen|{} Grill;{} Coffee|Cafe {};{} Fuel Stop"
shop = "Whole Milk 2L|Eggs 12pk|Rye Bread|Total Care Rinse|AA Batteries|Cashews 200g|Dish Soap"
meal = "Fish & Chips|Garden Salad|Ribeye 10oz|Soup of the Day|House Red|Veggie Sub|Apple Pie"
cafe = "Flat White|Latte Large|Blueberry Muffin|Iced Tea|Ham Toastie|Espresso"
extra = "Unleaded|Diesel;Pressure Washer|Cordless Drill;Pump;Table;Receipt|Order|Trans;Date"
sums = "Subtotal|Sub Total;Total|Amount Due|Balance Due|Grand Total|To Pay;Discount|Coupon;Tip"
paying = "Cash|Cash Tendered;Change|Change Due;Visa|Debit Card;Amount;Net;Gross"
notes = "Welcome to|Customer Copy;Thank you!|Please come again;Return by|Offer ends;You saved"
[de]
months = "Januar Februar März April Mai Juni Juli August September Oktober November Dezember"
names = "Kupferfink|Drei Lärchen|Mühlenwinkel|Sonnenkamp|Am Erlensteg"
trades = "{} Markt|{} Handels GmbH;Gasthaus {};Café {}|Bäckerei {};Tankstelle {}"
shop = "Vollmilch 3,5%|Eier 10er|Roggenbrot|Spülmittel|Bergkäse|Äpfel 1kg|Barista Hafer"
meal = "Schnitzel|Käsespätzle|Pils 0,5l|Tagessuppe|Gem. Salat|Apfelstrudel"
cafe = "Milchkaffee|Butterbrezel|Mohnkuchen|Kräutertee|Espresso|Nussecke"
extra = "Super E10|Diesel;Akkuschrauber|Rasenmäher;Säule;Tisch;Bon-Nr.|Beleg;Datum"
sums = "Zwischensumme;Summe|Gesamt|Zu zahlen|Total|Gesamtbetrag;Rabatt|Aktion;Trinkgeld"
paying = "Bar|Gegeben;Rückgeld|Zurück;Kartenzahlung|Maestro;Betrag;Netto;Brutto"
notes = "Willkommen|Kundenbeleg;Vielen Dank!|Auf Wiedersehen;Umtausch bis;Sie sparen"
[fr]
months = "janvier février mars avril mai juin juillet août septembre octobre novembre décembre"
names = "Les Trois Aulnes|Le Merle Cuivré|Val d'Osier|La Clé des Prés"
trades = "Épicerie {}|{} SARL;Brasserie {}|{};Café {};Station {}"
shop = "Lait entier 1L|Oeufs x6|Comté 250g|Lessive|Pâtes 500g|Jus d'orange|Beurre doux"
meal = "Plat du jour|Steak frites|Pichet 50cl|Crème brûlée|Salade verte|Menu midi"
cafe = "Café crème|Croissant|Thé vert|Tarte citron|Chocolat chaud|Eau 33cl"
extra = "Gazole|SP95-E10;Perceuse 18V|Aspirateur;Pompe;Table;Ticket|Note;Le"
sums = "Sous-total;Total TTC|Net à payer|Total|Montant dû;Remise|Réduction;Pourboire"
paying = "Espèces;Rendu|Monnaie;Carte bancaire|CB;Montant;HT;TTC"
notes = "Bienvenue|Ticket client;Merci de votre visite|À bientôt;Échange avant le;Économies"
[es]
months = "enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre"
names = "El Mirlo Azul|Tres Encinas|La Noria Vieja|Puente Claro"
trades = "Supermercado {}|{} S.L.;Mesón {}|Bar {};Cafetería {};Gasolinera {}"
shop = "Leche entera 1L|Huevos 12u|Aceite de oliva|Detergente|Jamón 150g|Arroz 1kg"
meal = "Menú del día|Croquetas|Pulpo|Vino tinto|Ensalada mixta|Flan casero"
cafe = "Café con leche|Tostada|Zumo natural|Churros|Cortado|Agua 50cl"
extra = "Gasóleo A|Sin plomo 95;Taladro 18V|Aspiradora;Surtidor;Mesa;Factura|Ticket;Fecha"
sums = "Subtotal|Suma;Total|Total a pagar|Importe total;Descuento|Dto.;Propina"
paying = "Efectivo|Entregado;Cambio|Devolución;Tarjeta;Importe;Base;Total"
notes = "Bienvenidos|Factura simplificada;Gracias por su visita;Cambios hasta;Ha ahorrado"
[it]
months = '''gennaio febbraio marzo aprile maggio giugno luglio agosto settembre ottobre novembre
dicembre'''
names = "Il Merlo di Rame|Tre Gelsi|La Vecchia Chiusa|Pontechiaro"
trades = "Alimentari {}|{} S.r.l.;Trattoria {};Bar {}|Caffè {};{} Carburanti"
shop = "Latte intero 1L|Uova 6pz|Olio di oliva|Detersivo|Mozzarella|Penne 500g"
meal = "Coperto|Risotto|Pizza 4 formaggi|Vino rosso|Tiramisù|Insalata"
cafe = "Cappuccino|Cornetto|Spremuta|Tramezzino|Caffè|Acqua 50cl"
extra = "Gasolio|Benzina;Trapano 18V|Aspirapolvere;Pompa;Tavolo;Doc. N.|Scontrino;Data"
sums = "Subtotale;Totale|Totale complessivo;Sconto;Mancia"
paying = "Contanti|Pagamento contante;Resto;Bancomat|Carta;Importo;Imponibile;Lordo"
notes = "Benvenuti|Documento commerciale;Grazie e arrivederci;Cambio entro il;Hai risparmiato"
""")
LANGUAGE_OF = {"us": "en", "gb": "en", "au": "en", "ch": "de"}
KINDS = ("shop", "meal", "cafe", "fuel")
FONTS = [
    ("dejavu/DejaVuSansMono", "dejavu/DejaVuSansMono-Bold"),
    ("dejavu/DejaVuSansMono-Bold", "dejavu/DejaVuSansMono-Bold"),
    ("dejavu/DejaVuSans", "dejavu/DejaVuSerif-Bold"),
    ("dejavu/DejaVuSansCondensed", "dejavu/DejaVuSansCondensed-Bold"),
    ("liberation/LiberationMono-Regular", "liberation/LiberationMono-Bold"),
    ("liberation/LiberationSans-Regular", "liberation/LiberationSans-Bold"),
    ("liberation/LiberationSansNarrow-Regular", "liberation/LiberationSansNarrow-Bold"),
    ("liberation/LiberationSerif-Regular", "liberation/LiberationSerif-Bold"),
]


@dataclass(frozen=True)
class Receipt:
    """Discounts and tips are not items. The total is what was paid, with any tip."""

    image: Image.Image
    merchant: str
    date: str
    currency: str | None
    items: list[tuple[str, Decimal]]
    tax: Decimal | None
    total: Decimal
    lines: list[str]


@dataclass(frozen=True)
class Row:
    """A printed line, or a rule if it has no cells."""

    cells: tuple[str, ...]
    centred: bool
    scale: float


def cents(value: Decimal) -> Decimal:
    return value.quantize(Decimal("0.01"), ROUND_HALF_UP)


class Till:
    """One shop's habits of printing, and the rows that it has printed."""

    def __init__(self, rng: Random) -> None:
        self.rng = rng
        self.rows: list[Row] = []
        self.country = rng.choice([*COUNTRIES, "us", "us", "gb"])
        self.table = (
            COUNTRIES[self.country] | LANGUAGES[LANGUAGE_OF.get(self.country, self.country)]
        )
        self.kind = rng.choices(KINDS, (4, 3, 2, 1.5))[0]
        self.capitals = rng.random() < 0.45
        self.code, self.sample, sign = self.words("money")
        self.sign = sign if rng.random() < 0.85 else "{}"
        self.sign_everywhere = rng.random() < 0.3
        self.colon = rng.choice(["", "", ":"])
        self.date_format = self.words("dates")[0]

    def words(self, key: str) -> list[str]:
        return [self.rng.choice(entry.split("|")) for entry in self.table[key].split(";")]

    def case(self, text: str) -> str:
        return text.upper() if self.capitals else text

    def number(self, value: Decimal, places: int = 2) -> str:
        marks = {ord(","): self.sample[1], ord("."): self.sample[5]}
        return f"{value:,.{places}f}".translate(marks)

    def money(self, value: Decimal, signed: bool = False) -> str:
        text = self.number(value)
        return self.sign.format(text) if signed or self.sign_everywhere else text

    def date(self, day: datetime.date) -> str:
        month = self.table["months"].split()[day.month - 1]
        return day.strftime(self.date_format).format(day=day.day, month=month, short=month[:3])

    def put(self, *cells: str, centred: bool = False, scale: float = 1) -> None:
        self.rows.append(Row(tuple(self.case(cell) for cell in cells if cell), centred, scale))

    def amount(self, label: str, value: Decimal) -> None:
        self.put(label + self.colon, self.money(value))


def print_head(till: Till) -> str:
    rng = till.rng
    merchant = till.words("trades")[KINDS.index(till.kind)].format(*till.words("names"))
    centred = rng.random() < 0.8
    if rng.random() < 0.25:
        till.put(till.words("notes")[0], centred=centred)
    till.put(merchant, centred=centred, scale=rng.choice([1, 1.15, 1.4, 1.6]))
    for line in [*till.words("address"), till.words("tax")[1]][: rng.randint(2, 4)]:
        till.put(line, centred=centred)
    return till.case(merchant)


def print_stamp(till: Till, day: datetime.date) -> None:
    rng = till.rng
    pump, table, ticket, label = till.words("extra")[2:]
    clock = datetime.time(rng.randint(7, 22), rng.randrange(60), rng.randrange(60))
    time = clock.strftime("%I:%M %p" if till.country == "us" else rng.choice(["%H:%M", "%H:%M:%S"]))
    place = {"fuel": pump, "meal": table}.get(till.kind, "POS")
    till.put(f"{ticket} {rng.randint(100, 99999)}", f"{place} {rng.randint(1, 12)}")
    date = till.date(day)
    layouts = [(date, time), (f"{label} {date}", time), (f"{time} {date}",), (label, date)]
    till.put(*rng.choice([*layouts, (f"#{rng.randint(10, 999):04} {date} {time}",)]))


def print_items(till: Till) -> list[tuple[str, Decimal]]:
    rng = till.rng
    fuel, appliance = till.words("extra")[:2]
    goods = till.table.get(till.kind, till.table["cafe"]).split("|")
    count = rng.randint(0, 2) if till.kind == "fuel" else rng.randint(1, len(goods))
    names = rng.sample(goods, count)
    items = []
    if till.kind == "fuel":
        unit, low, most = ("gal", 3000, 1800) if till.country == "us" else ("L", 1400, 6000)
        volume = Decimal(rng.randint(600, most)) / 100
        price = Decimal(low + rng.randrange(70) * 10 + 9) / 1000
        items.append((till.case(fuel), cents(volume * price)))
        till.put(fuel, till.money(items[0][1]))
        till.put(f"{till.number(volume)} {unit} @ {till.number(price, 3)}/{unit}")
    if till.kind == "shop" and rng.random() < 0.2:
        names.append(appliance)
    layout = rng.randrange(7)
    flag = rng.choice(["", "", " A", " T", " *"]) if till.kind == "shop" else ""
    for name in names:
        low, high = (30, 290) if till.kind == "meal" else (9, 79)
        tenths = rng.randint(900, 13000) if name == appliance else rng.randint(low, high)
        price = Decimal(tenths * 10 + rng.choice([0, 0, 5, 9])) / 100
        count = rng.choice([1, 1, 1, 2, 2, 3, 4])
        items.append((till.case(name), cents(price * count)))
        each, amount = till.number(price), till.money(price * count) + flag
        detail = [(f"{count} {rng.choice('x@')} {each}",)] if count > 1 else []
        layouts: list[list[tuple[str, ...]]] = [
            [(f"{count} {name}", amount)],
            [(f"{count}x {name}" if count > 1 else name, amount)],
            [(name, str(count), each, amount)],
            [(name, amount), *detail],
            [(name,), (f"{count} x {each}", amount)],
            [(f"{rng.randrange(10**7):07} {name}", amount), *detail],
            [(name, f"x{count}", amount)],
        ]
        for cells in layouts[layout]:
            till.put(*cells)
    return items


def print_sums(till: Till, due: Decimal) -> tuple[Decimal | None, Decimal]:
    """Prints from the discount to the tax table, and returns the tax and the total."""
    rng = till.rng
    subtotal_label, total_label, discount_label, tip_label = till.words("sums")
    discount = cents(due * rng.choice([5, 10, 15]) / 100) if rng.random() < 0.25 else Decimal(0)
    if discount:
        till.put(discount_label, rng.choice(["-{}", "{}-"]).format(till.number(discount)))
        due -= discount
    till.put()
    rate = Decimal(till.words("rates")[0])
    percent = f"{rate}%".replace(".", till.sample[5])
    tax_label = till.words("tax")[0] + rng.choice(["", f" {percent}", f" ({percent})"])
    added = till.country == "us"
    place = "above" if added else rng.choice(["above", "below", "below", "table", "table", "none"])
    tax = cents(due * rate / (100 if added else 100 + rate))
    tipped = till.kind == "meal" and rng.random() < 0.4
    tip = cents(due * rng.choice([10, 15, 18]) / 100) if tipped else Decimal(0)
    total = due + tip + (tax if added else 0)
    if added or tip or rng.random() < 0.4:
        till.amount(subtotal_label, due)
    if place == "above":
        till.amount(tax_label, tax)
    if tip:
        till.amount(tip_label, tip)
    till.put(total_label + till.colon, till.money(total, True), scale=rng.choice([1, 1.05, 1.3]))
    if place == "below":
        till.amount(tax_label, tax)
    print_payment(till, total)
    if place == "table":
        net, gross = till.words("paying")[4:]
        till.put()
        till.put("%", net, till.table["tax"].split("|")[0].split()[-1], gross)
        till.put(percent, till.number(due - tax), till.number(tax), till.number(due))
    if discount and rng.random() < 0.6:
        till.put(f"{till.words('notes')[3]} {till.money(discount)}", centred=True)
    return (None if place == "none" else tax), total


def print_payment(till: Till, total: Decimal) -> None:
    rng = till.rng
    cash, change, card, amount = till.words("paying")[:4]
    way = rng.choice(["cash", "cash", "card", "slip", "none"])
    if way == "cash":
        note = rng.choice([5, 10, 20, 50])
        given = (total // note + 1) * note
        till.amount(cash, given)
        till.amount(change, given - total)
    elif way == "card":
        till.amount(card, total)
    elif way == "slip":
        till.put()
        till.put(card, f"XXXX XXXX {rng.randrange(10000):04}")
        till.put(f"TID {rng.randrange(10**8):08}", f"AUTH {rng.randrange(10**6):06}")
        till.put(amount, till.money(total, True))


def draw_paper(rows: list[Row], rng: Random) -> Image.Image:
    size = rng.randint(17, 26)
    regular, bold = rng.choice(FONTS)
    fonts = {
        scale: ImageFont.truetype(
            f"/usr/share/fonts/truetype/{regular if scale == 1 else bold}.ttf",
            round(size * scale),
            layout_engine=ImageFont.Layout.BASIC,
        )
        for scale in {row.scale for row in rows}
    }
    # Columns after the first are right-aligned, on a grid as wide as the widest of their cells.
    grid = [cell for row in rows if len(row.cells) > 2 for cell in row.cells[1:]]
    column = max(map(fonts[1].getlength, grid), default=0) + size
    width = size * rng.uniform(15, 22)
    for row in rows:
        lengths = [fonts[row.scale].getlength(cell) for cell in row.cells]
        rest = column * (len(lengths) - 1) if len(lengths) > 2 else sum(lengths[1:]) + size
        width = max(width, sum(lengths[:1]) + rest)
    margin, pitch = size * rng.uniform(0.8, 2), size * rng.uniform(1.2, 1.55)
    height = pitch * sum(row.scale for row in rows) + 3 * margin
    paper = Image.new("L", (int(width + 2 * margin), int(height)), rng.randint(232, 255))
    draw = ImageDraw.Draw(paper)
    ink, rule, y = rng.randint(0, 80), rng.choice("--=* "), 1.5 * margin
    for row in rows:
        font = fonts[row.scale]
        first, *others = row.cells or (rule * int(width / font.getlength(rule)),)
        indent = (width - font.getlength(first)) / 2 if row.centred else 0
        draw.text((margin + indent, y), first, ink, font)
        for index, cell in enumerate(reversed(others)):
            draw.text((margin + width - index * column, y), cell, ink, font, anchor="ra")
        y += pitch * row.scale
    return paper


def photograph(paper: Image.Image, rng: Random) -> Image.Image:
    scanned = rng.random() < 0.3
    ground, skew = (250, 1.5) if scanned else (rng.randint(25, 140), 7)
    border = rng.randint(10, 70)
    image = Image.new("L", (paper.width + 2 * border, paper.height + 2 * border), ground)
    image.paste(paper, (border, border))
    angle = rng.uniform(-skew, skew)
    image = image.rotate(angle, Image.Resampling.BILINEAR, expand=True, fillcolor=ground)
    image.thumbnail((1380, 1380), Image.Resampling.BILINEAR)
    image = image.filter(ImageFilter.GaussianBlur(rng.uniform(0, 0.8)))
    noise = np.random.default_rng(rng.getrandbits(32))
    patches = noise.uniform(0.96 if scanned else rng.uniform(0.55, 0.9), 1, (3, 2))
    light = Image.fromarray(patches.astype(np.float32)).resize(image.size)
    pixels = np.asarray(image) * np.asarray(light)
    pixels += noise.standard_normal(pixels.shape, dtype=np.float32) * rng.uniform(1, 7)
    tint = (1, 1, 1) if scanned else (1, rng.uniform(0.95, 1), rng.uniform(0.86, 1))
    bands = [Image.fromarray((pixels * gain).clip(0, 255).astype(np.uint8)) for gain in tint]
    encoded = io.BytesIO()
    Image.merge("RGB", bands).save(encoded, "JPEG", quality=rng.randint(35, 92))
    return Image.open(encoded).convert("RGB")


def generate(seed: int) -> Receipt:
    """Makes a receipt, the same one for the same seed."""
    rng = Random(seed)
    till = Till(rng)
    day = datetime.date(2019, 1, 1) + datetime.timedelta(rng.randrange(2500))
    dated_at_top = rng.random() < 0.6
    merchant = print_head(till)
    if dated_at_top:
        print_stamp(till, day)
    till.put()
    items = print_items(till)
    tax, total = print_sums(till, sum((amount for _, amount in items), Decimal(0)))
    till.put()
    farewell, deadline = till.words("notes")[1:3]
    if till.kind == "shop" and rng.random() < 0.5:
        last_day = day + datetime.timedelta(rng.choice([14, 30, 90]))
        till.put(f"{deadline} {till.date(last_day)}", centred=True)
    if not dated_at_top:
        print_stamp(till, day)
    till.put(farewell, centred=True)
    image = photograph(draw_paper(till.rows, rng), rng)
    currency = None if till.sign == "{}" else till.code
    lines = [" ".join(row.cells) for row in till.rows if row.cells]
    return Receipt(image, merchant, day.isoformat(), currency, items, tax, total, lines)
