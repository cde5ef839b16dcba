/* The old version writes all that it shows to a log, and the new one is checked against that. */
static char *highwater_log;
static highwater_size highwater_log_room, highwater_log_length;
static highwater_int *highwater_recorded;

static void highwater_differs(const char *place, const char *was, const char *is) {
  highwater_format(highwater_report->place, HIGHWATER_TEXT, "%s", place);
  highwater_format(highwater_report->was, HIGHWATER_TEXT, "%s", was);
  highwater_format(highwater_report->is, HIGHWATER_TEXT, "%s", is);
  highwater_report->differs = 1;
  highwater_exit(0);
}

/* Logs `value`, and returns what the old version logged in its place. */
static highwater_bits highwater_exchange(highwater_bits value) {
  highwater_bits *slot = (highwater_bits *)(void *)(highwater_log + highwater_report->logged);
  highwater_report->logged += sizeof value;
  if (highwater_is_checking) return highwater_report->logged <= highwater_log_length ? *slot : ~value;
  if (highwater_report->logged > highwater_log_room) highwater_give_up("the outputs are too large");
  return *slot = value;
}

/* Marks what comes next, so that a missing or a further call is told from a wrong value. */
static void highwater_expect(int port) {
  highwater_bits logged = highwater_exchange(port);
  if (logged == (highwater_bits)port) return;
  highwater_differs("the order of calls to other functions",
                    logged < (highwater_bits)highwater_plan->port_count ? highwater_plan->ports[logged].name : "the return",
                    port < highwater_plan->port_count ? highwater_plan->ports[port].name : "the return");
}

#define HIGHWATER_GET(type, into)                      \
  if (bytes == sizeof(type)) {                         \
    type stored;                                       \
    __builtin_memcpy(&stored, element, sizeof stored); \
    into = stored;                                     \
  } else

/* An integer's value, or the bits of a real as a double. C leaves open the bits of a NaN and the
   padding of a long double, so those are not among them. `rest` takes what does not fit. */
static highwater_bits highwater_load(int kind, const char *element, unsigned bytes, highwater_bits *rest) {
  highwater_bits bits = 0;
  *rest = 0;
  if (kind == HIGHWATER_REAL && bytes >= sizeof(float)) {
    long double whole = 0;
    double value = 0, low;
    HIGHWATER_GET(float, value) HIGHWATER_GET(double, value) {
      __builtin_memcpy(&whole, element, sizeof whole);
      value = (double)whole;
      low = (double)(whole - value);
      if (low == low) __builtin_memcpy(rest, &low, sizeof low);
    }
    __builtin_memcpy(&bits, &value, sizeof bits);
    return bits << 1 > 0x7ffULL << 53 ? 0x7ff8ULL << 48 : bits;
  }
  if (kind == HIGHWATER_SIGNED) {
    HIGHWATER_GET(int, bits) HIGHWATER_GET(signed char, bits) HIGHWATER_GET(short, bits) {}
  } else {
    HIGHWATER_GET(unsigned char, bits) HIGHWATER_GET(unsigned, bits) HIGHWATER_GET(unsigned short, bits) {}
  }
  if (bytes >= 8) __builtin_memcpy(&bits, element, sizeof bits);
  if (bytes >= 16) __builtin_memcpy(rest, element + 8, sizeof bits);
  return bits;
}

static void highwater_show(char *text, int kind, unsigned bytes, highwater_bits bits) {
  double real;
  __builtin_memcpy(&real, &bits, sizeof real);
  if (kind == HIGHWATER_REAL && bytes >= sizeof(float))
    highwater_format(text, HIGHWATER_TEXT, "%.*g", bytes == sizeof(float) ? 9 : 17, real);
  else
    highwater_format(text, HIGHWATER_TEXT, kind == HIGHWATER_SIGNED ? "%lld" : "%llu", bits);
}

/* `name[i][j]`. A first row of -1 marks what has no subscripts. */
static void highwater_name(char *text, int port, highwater_int position) {
  const struct highwater_port *named = &highwater_plan->ports[port];
  int length = highwater_format(text, HIGHWATER_TEXT, "%.300s", named->name), rank = 0, at;
  highwater_int row = 1;
  if (named->rows[0] < 0) return;
  while (named->rows[rank]) row *= named->rows[rank++];
  for (at = 0; at <= rank; position %= row, row /= at < rank ? named->rows[at] : 1, at++)
    length += highwater_format(text + length, HIGHWATER_TEXT - length, "[%lld]", position / row);
}

static void highwater_value_differs(int port, int kind, unsigned bytes, highwater_int position,
                                    highwater_bits was, highwater_bits is) {
  static char texts[3][HIGHWATER_TEXT];
  highwater_name(texts[0], port, position);
  highwater_show(texts[1], kind, bytes, was);
  highwater_show(texts[2], kind, bytes, is);
  highwater_differs(texts[0], texts[1], texts[2]);
}

/* A port varies once an element has been changed to two values. */
static void highwater_watch(int port, int kind, unsigned bytes, highwater_int position, highwater_bits value) {
  struct highwater_watch *watch = &highwater_watches[port];
  struct highwater_sample *sample = &watch->samples[position % HIGHWATER_SAMPLES];
  if (sample->position == position + 1 && sample->value == value) return;
  if (sample->position && sample->position != position + 1 && highwater_mix(position) > highwater_mix(sample->position - 1)) return;
  if (highwater_plan->ports[port].uses & HIGHWATER_FILLED && position < highwater_filled[port]) {
    struct highwater_source from = highwater_source_of(port, kind, bytes);
    highwater_bits rest;
    char given[16] = {0};
    highwater_make(&from, position, given, bytes);
    if (highwater_load(kind, given, bytes, &rest) == value) return;
  }
  watch->varies = sample->position == position + 1;
  sample->position = position + 1;
  sample->value = value;
}

static highwater_bits highwater_locate(const void *slot);

static void highwater_compare(int port, int kind, const char *first, unsigned bytes,
                              highwater_int count, highwater_int stride) {
  int parts = kind == HIGHWATER_COMPLEX ? 2 : 1, part;
  int is_watched = !highwater_is_checking && highwater_plan->ports[port].uses & HIGHWATER_WRITTEN;
  highwater_int at;
  if (kind == HIGHWATER_OTHER) return;
  if (parts == 2) kind = HIGHWATER_REAL, bytes /= 2;
  highwater_report->values += count;
  for (at = 0; at < count; at++)
    for (part = 0; part < parts; part++) {
      const char *element = first + at * stride + part * bytes;
      highwater_int position = highwater_recorded[port]++;
      highwater_bits rest = 0, logged, value;
      value = kind == HIGHWATER_POINTER ? highwater_locate(element) : highwater_load(kind, element, bytes, &rest);
      logged = highwater_exchange(value);
      if (logged != value || (bytes > 8 && highwater_exchange(rest) != rest))
        highwater_value_differs(port, kind, bytes, position / parts, logged, value);
      if (is_watched && !highwater_watches[port].varies)
        highwater_watch(port, kind, bytes, highwater_plan->ports[port].rows[0] < 0 ? 0 : position, value);
    }
}

/* Records values as the kernel hands them out. */
void highwater_record(int port, int kind, const void *first, unsigned bytes, highwater_int count,
                      highwater_int stride) {
  highwater_expect(port);
  highwater_compare(port, kind, (const char *)first, bytes, count, stride);
}

