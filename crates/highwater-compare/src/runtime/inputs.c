/* Input values. Each follows from the trial, the call, the port and the position alone. */
enum highwater_style {
  HIGHWATER_BYTES,     /* -128 to 255, or reals of about 1 */
  HIGHWATER_WIDE,      /* anything that the type holds */
  HIGHWATER_CONSTANTS, /* the kernel's own constants, and their neighbours */
  HIGHWATER_MIXED,     /* another style for each element */
  HIGHWATER_SMALL,     /* -3 to 3 */
  HIGHWATER_MODEST,    /* 1 to 127, or 0.5 to 1.5 */
  HIGHWATER_LEVEL,     /* stretches of nearly one value, which make sums saturate */
  HIGHWATER_SCALED,    /* each magnitude as often as any other */
  HIGHWATER_EDGES,     /* the least, the greatest, 0, 1 and -1 */
  HIGHWATER_SPARSE,    /* mostly 0 */
  HIGHWATER_BAND,      /* one magnitude for the whole call */
  HIGHWATER_STYLES
};

/* The values of one port in one call. */
struct highwater_source {
  highwater_bits seed, call_seed;
  highwater_int least, most;
  int style, bits, sign, is_real, is_bounded;
  /* For reals: magnitudes stay below 2 to this power. */
  int exponent;
};

/* Two trials have another style in each call, for kernels that are too long for more. Then each
   style has a trial, and after that each port has a style. */
static int highwater_style_of(highwater_bits seed) {
  if (highwater_trial < 2) return highwater_trial * HIGHWATER_CALLS + highwater_report->call;
  if (highwater_trial < 2 + HIGHWATER_STYLES) return HIGHWATER_STYLES + 1 - highwater_trial;
  return (int)(seed % HIGHWATER_STYLES);
}

static struct highwater_source highwater_source_of(int port, int kind, unsigned bytes) {
  const struct highwater_port *given = &highwater_plan->ports[port];
  struct highwater_source from;
  int width = bytes < 8 ? 8 * (int)bytes : 64, cap = highwater_caps[port].bits;
  from.call_seed = highwater_mix(highwater_trial * HIGHWATER_CALLS + highwater_report->call + 1);
  from.seed = highwater_mix(from.call_seed + port);
  from.style = highwater_style_of(from.seed);
  from.sign = highwater_caps[port].sign;
  from.is_real = kind == HIGHWATER_REAL;
  from.bits = kind == HIGHWATER_TRUTH ? 1 : width - (kind != HIGHWATER_UNSIGNED);
  from.exponent = cap < 64 ? cap : bytes < 4 ? 15 : bytes == 4 ? 127 : 1023;
  highwater_watches[port].width = from.is_real ? 64 : from.bits;
  highwater_watches[port].is_real = from.is_real;
  if (from.bits > cap) from.bits = cap;
  /* With 64 bits, `most` is -1 and the arithmetic below wraps. */
  from.most = (highwater_int)(~0ULL >> (64 - from.bits));
  from.least = kind == HIGHWATER_SIGNED ? -from.most - 1 : 0;
  from.is_bounded = given->least <= given->most;
  if (from.is_bounded) {
    from.least = given->least;
    if (given->most < from.most || from.most < 0) from.most = given->most;
  }
  if (from.sign == HIGHWATER_POSITIVE && from.least < 1 && from.most) from.least = 1;
  return from;
}

/* The style of the element at `position`, and in `random` the bits to make it from. */
static int highwater_element_style(const struct highwater_source *from, highwater_int position,
                                   highwater_bits *random, int *noise) {
  static const int plain[] = {HIGHWATER_BYTES, HIGHWATER_CONSTANTS, HIGHWATER_SCALED,
                              HIGHWATER_EDGES, HIGHWATER_SMALL,     HIGHWATER_CONSTANTS};
  int style = from->style;
  *random = highwater_mix(from->seed + position);
  *noise = 0;
  if (style == HIGHWATER_LEVEL) {
    *noise = *random % 4 ? 0 : (int)(*random >> 8 & 3) - 1;
    *random = highwater_mix(~from->seed + (position >> (3 + from->seed % 4 * 4)));
  }
  if (style == HIGHWATER_LEVEL || style == HIGHWATER_MIXED || style == HIGHWATER_SPARSE) {
    if (style == HIGHWATER_SPARSE && *random >> 60 > 2) return HIGHWATER_SPARSE;
    style = plain[*random % 6];
    *random = highwater_mix(*random);
  }
  return style == HIGHWATER_CONSTANTS && (!highwater_plan->constant_count || *random >> 61 == 0)
             ? (int)HIGHWATER_SMALL
             : style;
}

static double highwater_constant(highwater_bits random) {
  double constant = highwater_plan->constants[(random >> 8) % highwater_plan->constant_count];
  return random & 0xe0 ? constant : -constant;
}

static highwater_int highwater_integer(const struct highwater_source *from, highwater_int position) {
  highwater_bits random, span = (highwater_bits)from->most - from->least, offset, value = 0;
  int noise, style = highwater_element_style(from, position, &random, &noise);
  double constant;
  switch (style) {
  case HIGHWATER_BYTES: value = random % (from->least < 0 ? 384 : 256) - (from->least < 0 ? 128 : 0); break;
  case HIGHWATER_WIDE: value = random; break;
  case HIGHWATER_SMALL: value = random % (from->least < 0 ? 7 : 4) - (from->least < 0 ? 3 : 0); break;
  case HIGHWATER_MODEST: value = 1 + random % 127; break;
  case HIGHWATER_CONSTANTS:
    constant = highwater_constant(random);
    if (constant > -9e18 && constant < 9e18) value = (highwater_int)constant;
    value += (random & 3) == 0 ? 1 : (random & 3) == 1 ? -1 : 0;
    break;
  case HIGHWATER_EDGES:
    value = random % 7 < 2 ? from->least : random % 7 < 4 ? from->most : (highwater_int)(random % 7) - 5;
    break;
  case HIGHWATER_SCALED:
  case HIGHWATER_BAND:
    value = highwater_mix(random) >> (63 - (style == HIGHWATER_BAND ? from->call_seed : random >> 8) % from->bits);
    if (from->least < 0 && random & 1) value = 0 - value;
    break;
  }
  offset = value + noise - from->least;
  if (offset > span) offset = noise ? value - from->least : offset;
  if (offset > span) offset %= span + 1;
  value = offset + from->least;
  return !value && from->sign && from->most ? 1 : (highwater_int)value;
}

static double highwater_power(int exponent) {
  highwater_bits bits = (highwater_bits)(exponent + 1023) << 52;
  double power;
  __builtin_memcpy(&power, &bits, sizeof power);
  return power;
}

static double highwater_real(const struct highwater_source *from, highwater_int position) {
  highwater_bits random;
  int noise, style = highwater_element_style(from, position, &random, &noise);
  double unit = (double)(highwater_int)(highwater_mix(random) >> 11) * highwater_power(-53);
  double sign = random & 1 ? -1 : 1, top = highwater_power(from->exponent), value = 0;
  switch (style) {
  case HIGHWATER_BYTES: value = sign * 2 * unit; break;
  case HIGHWATER_WIDE: value = sign * unit * highwater_power((int)((random >> 8) % (2 * from->exponent)) - from->exponent + 1); break;
  case HIGHWATER_SMALL: value = (int)(random % 7) - 3; break;
  case HIGHWATER_MODEST: value = 0.5 + unit; break;
  case HIGHWATER_CONSTANTS: value = highwater_constant(random) * (random & 2 ? 1 : 1 + sign * unit / 64); break;
  case HIGHWATER_EDGES: value = sign * (random % 7 < 1 ? top : random % 7 < 2 ? 1 / top : random % 7 < 5 ? 0 : 1); break;
  case HIGHWATER_SCALED: value = sign * unit * highwater_power((int)((random >> 8) % 32) - 10); break;
  case HIGHWATER_BAND: value = sign * unit * highwater_power((int)(from->call_seed % 24) - 6); break;
  }
  if (noise) value += noise * unit / 16;
  if (value > top || value < -top) value = sign * unit * top;
  if (from->is_bounded && !(value >= from->least && value <= from->most))
    value = from->least + unit * (from->most - from->least);
  if (from->sign == HIGHWATER_POSITIVE && value < 0) value = -value;
  return value == 0 && from->sign ? 1 : value;
}

#define HIGHWATER_PUT(type, value)                           \
  if (bytes == sizeof(type)) {                               \
    type converted = (type)(value);                          \
    __builtin_memcpy(element, &converted, sizeof converted); \
    return;                                                  \
  }

void highwater_store(void *element, unsigned bytes, highwater_int value) {
  HIGHWATER_PUT(char, value)
  HIGHWATER_PUT(int, value)
  HIGHWATER_PUT(short, value)
  HIGHWATER_PUT(highwater_int, value)
#ifdef __SIZEOF_INT128__
  HIGHWATER_PUT(__int128, value)
#endif
}

static void highwater_store_real(void *element, unsigned bytes, double value) {
  HIGHWATER_PUT(float, value)
  HIGHWATER_PUT(double, value)
  HIGHWATER_PUT(long double, value)
#ifdef __FLT16_MAX__
  HIGHWATER_PUT(_Float16, value)
#endif
}

static void highwater_make(const struct highwater_source *from, highwater_int position,
                           void *element, unsigned bytes) {
  if (from->is_real)
    highwater_store_real(element, bytes, highwater_real(from, position));
  else
    highwater_store(element, bytes, highwater_integer(from, position));
}

/* How many elements of each port have been filled in this call. */
static highwater_int *highwater_filled;

void highwater_fill(int port, int kind, void *first, unsigned bytes, highwater_int count,
                    highwater_int stride) {
  int parts = kind == HIGHWATER_COMPLEX ? 2 : 1, part;
  struct highwater_source from;
  highwater_int at;
  if (kind > HIGHWATER_COMPLEX) return;
  bytes /= parts;
  from = highwater_source_of(port, parts == 2 ? (int)HIGHWATER_REAL : kind, bytes);
  for (at = 0; at < count; at++)
    for (part = 0; part < parts; part++)
      highwater_make(&from, highwater_filled[port]++, (char *)first + at * stride + part * bytes, bytes);
}

/* The result of a pure function, whose arguments sum to `key`. */
void highwater_derive(int port, int kind, void *result, unsigned bytes, double key) {
  struct highwater_source from = highwater_source_of(port, kind, bytes);
  highwater_bits bits = 0;
  if (key == key) __builtin_memcpy(&bits, &key, sizeof bits);
  from.style = HIGHWATER_BYTES;
  if (kind <= HIGHWATER_REAL) highwater_make(&from, (highwater_int)(highwater_mix(bits) >> 2), result, bytes);
}

