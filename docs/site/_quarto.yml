project:
  type: website
  render: [index.md, CHANGELOG.md, docs/*.md, notebooks/*.ipynb, slides/*.qmd, reference/*.qmd]
  resources: [handouts/*, downloads/*, "*.ttf"]

# As GitHub reads the same files.
from: markdown+gfm_auto_identifiers-implicit_figures-citations
execute:
  enabled: false  # the notebooks' stored outputs are shown
html-math-method: mathml  # which browsers draw themselves, with no script from elsewhere
filters: [pages.lua]

website:
  title: crec_lab
  search: true
  page-navigation: true
  sidebar:
    style: docked
    collapse-level: 1
    contents:
      - text: Home
        href: index.md
      - section: The course
        href: docs/course.md
        contents: notebooks/*.ipynb
      - section: Slides
        contents: slides/*.qmd
      - section: For students
        contents: [docs/glossary.md, docs/explorers.md, docs/photographs.md, docs/python.md]
      - section: For instructors
        contents: [docs/teaching.md, docs/classrooms.md, docs/data.md]
      - section: For researchers
        contents:
          - docs/methods.md
          - docs/comparing.md
          - docs/modules.md
          - docs/features.md
          - docs/closed-form.md
          - docs/results.md
          - docs/paper.md
          - docs/extending.md
          - docs/sweeps.md
          - docs/development.md
      - text: Reference
        href: reference/index.qmd
      - CHANGELOG.md

format:
  html:
    theme: default
    toc: true
    grid:
      body-width: 900px
    css: site.css
    code-overflow: scroll

# The reference, which quartodoc builds from the docstrings.
quartodoc:
  package: crec_lab
  source_dir: .
  title: Reference
  parser: google
  renderer: {style: markdown, header_level: 2, show_signature_annotations: true}  # search lists level 2
  options: {include_attributes: false, children: embedded}
  sections:
    - title: The public interface
      contents:
        - kind: page
          path: data
          summary: {name: "Data", desc: "Datasets, tasks and benchmarks."}
          contents: [
            load_benchmark, load_dataset, count_tasks, Benchmark,
            {name: Dataset, package: crec_lab.data.dataset}
          ]
        - kind: page
          path: runs
          summary: {name: "Runs and results", desc: "Training, tables and answers."}
          contents: [
            run, compare, tune, load_runs, Run, results_table, summary_table, differences,
            accuracy_by_task, answers_table, transplants,
            ground, {name: Answer, package: crec_lab.lab.views.figures.photograph_plots},
            InputError
          ]
        - kind: page
          path: loop
          summary: {name: "Your own loop", desc: "Models, batches, penalties and buffers."}
          contents: [
            new_model, Loader, Batch, {name: Regions, package: crec_lab.batching.batch},
            evaluate, module_state,
            regularizers.flat_parameters, regularizers.penalty, regularizers.mas_importance,
            regularizers.fisher_information, regularizers.module_shares,
            regularizers.weigh_by_module, buffer.quotas, buffer.trim, buffer.assess, buffer.rank,
            buffer.sample
          ]
        - kind: page
          path: methods
          summary: {name: "Methods", desc: "The hooks, and each method's options."}
          contents: [
            Method, Task, Finetune, Joint, FirstTask, Frozen, MAS, WIM, EWC, SI, LwF, Replay, NEM, MEM, ER,
            GDumb, AGEM, DERPlusPlus, DMM, DMMPlusPlus, Lexicon, Experts, ClosedForm
          ]
        - kind: page
          path: backbones
          summary: {name: "Backbones", desc: "The networks that score pairs."}
          contents: [
            Backbone, Output, MAttNet, Aligned, AdaptedMatch, Linear
          ]
        - kind: page
          path: widgets
          summary: {name: "Widgets", desc: "The six explorers."}
          contents: [
            explore_buffer, explore_forgetting, explore_grounding, explore_importance,
            explore_photograph, explore_tasks
          ]
        - kind: page
          path: figures
          summary: {name: "Figures", desc: "Functions that return a figure."}
          contents: [
            plot_accuracy_matrix, plot_buffer, plot_capacity, plot_curve, plot_differences, plot_errors,
            plot_examples, plot_forgetting, plot_grounding, plot_importance, plot_reasons,
            plot_spread, plot_task_counts, plot_transplants
          ]
        - kind: page
          path: course
          summary: {name: "The notebooks' helpers", desc: "Checks, diagrams and recorded results."}
          contents: [
            course.answers, course.assessment, course.by_module, course.captioned_objects,
            course.check, course.diagram, course.explore_penalty, course.gradients, course.measured,
            course.owl_vit_features, course.owl_vit_vectors, course.passes, course.plot_appearances,
            course.plot_approximation, course.plot_mattnet, course.plot_measured, course.real_data,
            course.recorded, course.review, course.sample_photograph, course.source,
            course.table_one, course.use, course.words_and_appearances
          ]
