/* Many runs' bills as one table. */
#include "view/energy.h"

#include "view/table.h"

/* A sum that some runs have no part in is a lower bound. */
typedef struct {
    const char *key;
    opt_real sum;
    bool is_partial;
} column;

static void add_figure(table *rows, const char *prefix, size_t column_index, opt_real figure) {
    if (!figure.known)
        table_cell(rows, NULL);
    else if (column_index == 0)
        table_cellf(rows, "%s%s", prefix, units_duration(figure.value).text);
    else if (column_index == 1)
        table_cellf(rows, "%s%s", prefix, units_energy(figure.value).text);
    else
        table_cellf(rows, "%s%.4g", prefix, figure.value);
}

void energy_view_render_runs(buffer *out, const view_style *style, const json_t *bills) {
    column columns[] = {
        {.key = "seconds"}, {.key = "joules"}, {.key = "co2_grams"}, {.key = "cost"}};
    AUTO_TABLE rows = table_new(style, "RUN|TIME|ENERGY|CO2 (g)|COST|MEAN");
    for (size_t i = 0; i < json_array_size(bills); i++) {
        const json_t *bill = json_array_get(bills, i);
        table_cell(&rows, jsonx_word(bill, "id"));
        for (size_t k = 0; k < COUNT_OF(columns); k++) {
            opt_real figure = jsonx_get_real(bill, columns[k].key);
            add_figure(&rows, "", k, figure);
            if (figure.known)
                columns[k].sum = known_real(columns[k].sum.value + figure.value);
            columns[k].is_partial |= !figure.known;
        }
        table_cell(&rows, energy_view_watts(jsonx_get_real(bill, "watts")).text);
    }
    table_cell_toned(&rows, TONE_BOLD, "Total");
    for (size_t k = 0; k < COUNT_OF(columns); k++)
        add_figure(&rows, columns[k].is_partial ? "at least " : "", k, columns[k].sum);
    table_cell(&rows, "");
    table_render(&rows, out);
}
